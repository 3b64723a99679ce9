"""Reports: their model, intake rules, filters and events."""
