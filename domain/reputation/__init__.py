"""The reputation tools' arguments, results and statistics."""
