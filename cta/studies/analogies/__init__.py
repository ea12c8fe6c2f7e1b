"""What a run's analogies hold."""
