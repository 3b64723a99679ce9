"""Process-wide mechanisms: background jobs, rate limits and metrics."""
