"""The reputation tools as query fields."""
