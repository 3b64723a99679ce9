"""The web dashboard for a project's owners."""
