"""Add the Backchannel feedback channel to an MCP server, or report from any Python code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backchannel_client.extension import Backchannel
    from backchannel_client.standalone import flush, report

__all__ = ["Backchannel", "flush", "report"]

_MODULES = {"Backchannel": "extension", "flush": "standalone", "report": "standalone"}


def __getattr__(name: str) -> Any:
    # Import lazily, so that code which only calls `report` never imports the MCP SDK.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
