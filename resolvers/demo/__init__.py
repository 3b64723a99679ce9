"""What `serve --demo` shows: a project of invented data, apart from all others."""
