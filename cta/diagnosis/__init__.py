"""Pages that show why a policy fails, and what a dataset holds."""
