"""HTTP helpers that all the interfaces share."""
