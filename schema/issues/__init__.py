"""Issues in the schema."""
