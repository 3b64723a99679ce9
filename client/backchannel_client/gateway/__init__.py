"""The gateway, which puts the feedback channel around a stdio MCP server written in any language."""
