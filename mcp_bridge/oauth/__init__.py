"""OAuth for the MCP endpoints, on the SDK's authorization server. The dashboard has the consent page."""
