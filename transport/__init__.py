"""What the doors share about HTTP."""
