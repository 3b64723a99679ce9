"""Every use case, once, with no knowledge of the door that called it."""
