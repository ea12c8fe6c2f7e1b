"""Scout's skill discovery and search."""
