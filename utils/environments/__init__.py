"""Environments, evaluation and video."""
