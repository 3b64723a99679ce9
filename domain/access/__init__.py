"""Projects, keys, scopes and dashboard sessions."""
