"""Authentication, projects, keys and dashboard sessions."""
