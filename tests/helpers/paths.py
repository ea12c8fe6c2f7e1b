"""Where tests find the checkout and its fixtures."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
HELPERS, FIXTURES = ROOT / 'tests' / 'helpers', ROOT / 'tests' / 'fixtures'
