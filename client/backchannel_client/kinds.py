"""Decide what kind of failure a call ended in."""

import re

from backchannel_client.definition import DEFINITION
from backchannel_client.outcomes import CALL_TOOL, Failure, ToolCall
from backchannel_client.statuses import find_statuses

_RULES = DEFINITION["kinds"]
_INVALID_PARAMS, _NO_SUCH_ITEM, _TIME_OUT, _SERVER_ERROR = (
    re.compile(_RULES[name], re.ASCII | re.IGNORECASE)
    for name in ("invalid_params", "no_such_item", "time_out", "server_error")
)
_HIDDEN_EXCEPTION, _RUNTIME_ERROR = (
    re.compile(_RULES[name], re.ASCII) for name in ("hidden_exception", "runtime_error")
)


def is_unknown_tool(name: str, text: str) -> bool:
    """Recognize an SDK's answer to a name that it doesn't have. A listing would miss tools that are hidden from it."""
    pattern = DEFINITION["failures"]["unknown_tool"]["pattern"].replace("{tool}", re.escape(name))
    return re.match(pattern, text, re.IGNORECASE) is not None


def reads_as_crash(text: str) -> bool:
    """Recognize a crash from outside the process: by an SDK's stand-in for the message, or by the language's own."""
    first_line = text.partition("\n")[0][: DEFINITION["failures"]["error_length"]]
    return bool(_HIDDEN_EXCEPTION.match(text) or _RUNTIME_ERROR.search(first_line))


def classify(call: ToolCall, failure: Failure, text: str, masked: str, *, quotes: bool, fits: bool) -> str:
    """`text` and `masked` are the error before and after masking.

    `quotes` says whether it quotes an argument, and `fits` whether the arguments fit the schema.
    """
    if failure.kind:
        return failure.kind
    cause = failure.raised and failure.raised.cause
    if failure.code == _RULES["invalid_params_code"] or _INVALID_PARAMS.match(text):
        return "invalid_call"
    if cause == "bug" or (cause is None and (_HIDDEN_EXCEPTION.match(text) or reads_as_crash(masked))):
        return "crash"
    if call.method != CALL_TOOL:
        # The SDKs name the resource or prompt in every error, so quoting it says nothing.
        if failure.code == _RULES["no_such_resource_code"] or _NO_SUCH_ITEM.search(text):
            return "invalid_call"
    elif (quotes or not fits) and not _names_outage(masked):
        return "rejected_input" if fits else "invalid_call"
    return "crash" if cause == "library" else "error"


def _names_outage(masked: str) -> bool:
    text = re.sub(r"\{[^{}\s]*\}", "{}", masked)
    is_5xx = any(len(status) == 3 and status[0] == "5" for status in find_statuses(text).values())
    return is_5xx or bool(_TIME_OUT.search(text) or _SERVER_ERROR.search(text))
