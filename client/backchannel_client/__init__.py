"""Add the Backchannel feedback channel to an MCP server, or report from any Python code."""
