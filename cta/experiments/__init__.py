"""Resolve a run's settings, train it, reopen it, and sweep."""
