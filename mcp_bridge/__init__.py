"""The MCP interface: the HTTP endpoints, their stdio bridge, and the `wrap` gateway."""
