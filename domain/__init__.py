"""Models, errors and pure rules. No I/O."""
