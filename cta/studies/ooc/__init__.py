"""The out-of-combination study."""
