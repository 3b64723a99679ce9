"""Issues: their model, regressions and the grouping rules."""
