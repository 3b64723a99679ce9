"""The MCP interface: the HTTP endpoints and their stdio bridge."""
