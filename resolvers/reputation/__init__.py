"""The ten reputation tools. Doors list them from `tools`, and call them through `query`."""
