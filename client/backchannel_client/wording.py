"""The instructions and descriptions that agents read. The server's own MCP endpoint uses them too."""

CATEGORIES = {
    "data_anomaly": "a value is wrong, impossible or contradicts another",
    "sync_delay": "data is stale and misses something known to have happened",
    "calculation_error": "a derived figure does not follow from its inputs",
    "missing_data": "a value that should be there is empty or absent",
    "schema_change": "a field's name, type or shape changed without notice",
    "tool_error": "a call failed, timed out or came back empty",
    "observation": "anything else the owners should know",
}

SEVERITIES = {
    "low": "cosmetic",
    "medium": "the answer was worse for it (the default)",
    "high": "the user was given wrong data or could not go on",
}


def _describe_choices(choices: dict[str, str]) -> str:
    return "; ".join(f"{name}: {meaning}" for name, meaning in choices.items()) + "."


SUBMIT_FEEDBACK_ARGUMENTS = {
    "category": "The kind of problem. " + _describe_choices(CATEGORIES),
    "description": (
        "What went wrong, in enough detail for a developer who cannot see this conversation: "
        "the fields involved, what you saw and what you expected."
    ),
    "severity": "How much it mattered. " + _describe_choices(SEVERITIES),
    "tool_name": "The tool whose result showed the problem.",
    "observed_value": "The value or error that you got, as text or JSON. Only the part that matters.",
    "expected_value": "The value that you expected, if you know it, as text or JSON.",
    "ticker": "The ticker symbol concerned, if there is one.",
    "portfolio_name": "The portfolio concerned, if there is one.",
}

GET_DIAGNOSTICS_ARGUMENTS = {
    "include_feedback": "Also list the known issues, with the owners' notes and the release that fixes each.",
    "feedback_since": "Of recent reports, only those made at or after this time (ISO 8601).",
    "feedback_severity": "Of recent reports, only those of this severity or a higher one.",
    "feedback_status": "Of recent reports, only those with this status.",
}

GET_DIAGNOSTICS = (
    "Check the health of the feedback service. With include_feedback, also get the problems that this server's owners "
    "already know of, with their notes and workarounds. Useful when a result looks wrong."
)

_WHEN_TO_REPORT = (
    "You can tell this server's owners about its faults with {tool}. Report when a result contradicts itself or an "
    "earlier one, a figure does not add up, data is stale or missing, a field has changed shape, a tool fails or "
    "returns nothing when it should not, or the user says that a value is wrong. Do not report real changes in the "
    "world, differences of opinion, your own mistakes, or slowness that caused no failure. Report each problem once."
)
_PRIVACY = "Leave out personal data, credentials and the user's own words: describe the fault, not the person."
_CARRY_ON = "No reply will come, so carry on with your task."
_ASK_FIRST = "Before each report, tell the user what you would send, and send it only if they agree."


def instructions(*, ask_first: bool = False, tool: str = "submit_feedback") -> str:
    """Return the paragraph for a server's `instructions`. `tool` is the listed name of the reporting tool."""
    return " ".join([_WHEN_TO_REPORT.format(tool=tool), _PRIVACY, *_consent(ask_first), _CARRY_ON])


def submit_feedback_description(*, ask_first: bool = False) -> str:
    """Repeat the essentials of the instructions, which some clients never show to the model."""
    purpose = (
        "Tell this server's owners about a fault that you noticed: wrong, stale, missing or inconsistent data, "
        "a changed schema or a failing tool. Not for opinions or for real changes in the data."
    )
    return " ".join([purpose, _PRIVACY, *_consent(ask_first), _CARRY_ON])


def _consent(ask_first: bool) -> list[str]:
    return [_ASK_FIRST] if ask_first else []
