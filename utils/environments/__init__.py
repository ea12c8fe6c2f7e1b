"""Environments, worker processes, scoring and video."""
