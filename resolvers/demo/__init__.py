"""The separate project of generated data that `serve --demo` shows."""
