"""Measure what a run's analogies encode."""
