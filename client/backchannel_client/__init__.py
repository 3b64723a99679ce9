"""Add the Backchannel feedback channel to an MCP server, or report from any Python code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backchannel_client.extension import Backchannel
    from backchannel_client.plain import flush, report

__all__ = ["Backchannel", "flush", "report"]

_MODULES = {"Backchannel": "extension", "flush": "plain", "report": "plain"}


def __getattr__(name: str) -> Any:
    # On first use, so that code which only reports never pays for importing the MCP SDK.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
