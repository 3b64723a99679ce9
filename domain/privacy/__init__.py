"""Personal data: keeping it out of what is stored, and erasing a person."""
