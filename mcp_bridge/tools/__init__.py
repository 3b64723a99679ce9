"""The tools. `owners.py` lists those that are derived from operations, and the others are written by hand."""
