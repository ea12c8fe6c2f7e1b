"""Datasets made with OGBench's scripted policies."""
