"""What scout finds in a dataset, and how it searches."""
