"""What the reputation tools read, and their cache and usage log."""
