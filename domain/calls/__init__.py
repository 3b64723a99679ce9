"""Tool calls: their intake, latency histograms, health and the comparison of releases."""
