"""The ten reputation tools. Every interface lists them from `tools` and calls them through `query`."""
