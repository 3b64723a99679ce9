"""The GraphQL interface. `root.py` lists its fields."""
