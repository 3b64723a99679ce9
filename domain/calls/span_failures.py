"""How a span's call ended. A failure is masked, classified and described by the clients' own code."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from backchannel_client import failures, jsontext, kinds, outcomes, stacks
from backchannel_client.definition import DEFINITION
from backchannel_client.outcomes import Failure, ToolCall
from domain.calls.intake import CallOutcome
from domain.calls.spans import Span
from domain.common.inputs import MAX_SHORT_TEXT

_ARGUMENTS, _ARGUMENT_PREFIX = "gen_ai.tool.call.arguments", "mcp.request.argument."
_CLOSERS = {"{": "}", "[": "]", '"': '"'}
# Masking takes time and memory in proportion to the arguments.
_MAX_MASKED_LENGTH = 2**18
_NOT_MASKED = "the error is left out, since the arguments are cut short or too large to mask"
# Only this much is read at each end of a message or a stack trace.
_END_LENGTH = 2**16
_DELIBERATE = DEFINITION["stacks"]["deliberate_types"]
_QUOTES = DEFINITION["masking"]["quotes"]
# An apostrophe inside a word, as in "can't", neither opens nor closes a quotation.
_QUOTATION = re.compile(
    rf"(?<![\w\\])(\\?[{_QUOTES}])(?![\s,:}}\]])"
    rf"((?:[^\n{_QUOTES}]|(?<=\w)['\u2019](?=\w))+?)"
    rf"(?<!\s)(\\?[{_QUOTES}])(?!\w)"
)
_NAME_IN_CODE = re.compile(r"[\w.$()]+")
_RESULT_TEXT = re.compile(r"mcp\.tool\.result\.(?:\d+\.)?content")
_ERROR_CODE = re.compile(r"-\d{1,9}")
# The conventions have no value for a cancellation, so it shows as the name of a runtime's exception or as a message.
_CANCELLATION = re.compile(
    r"(?:[\w.]+\.)?(?:operation|task|request|context)?[ _]?cancel(?:l?ed|lation)(?:error|exception)?|-32800",
    re.IGNORECASE,
)


def read_ending(spans: Sequence[Span]) -> tuple[CallOutcome, dict[str, Any] | None]:
    """Return a call's outcome and, if it failed, its report. `spans` has one for each server, the outermost first."""
    outer = spans[0]
    if _is_cancelled(outer):
        timed = ToolCall(outer.tool_name, None, started=outer.start_ns / 1e9, ended=outer.end_ns / 1e9)
        outcome, failure = CallOutcome.CANCELLED, failures.of_cancellation(timed)
    else:
        # fastmcp's proxy passes an error on without marking its own span, and only the innermost has the stack.
        outcome, failure = CallOutcome.OK, next(filter(None, map(_failure, reversed(spans))), None)
    if failure is None:
        return outcome, None
    report = _describe(spans, failure)
    return CallOutcome(failures.outcome(report)), report


def _is_cancelled(span: Span) -> bool:
    sign = str(span.attributes.get("error.type") or (span.status_message if span.has_error_status else ""))
    return len(sign) < 100 and bool(_CANCELLATION.fullmatch(sign))


def _failure(span: Span) -> Failure | None:
    attributes = span.attributes
    error_type = str(attributes.get("error.type", ""))
    codes = (attributes.get("rpc.response.status_code"), attributes.get("rpc.jsonrpc.error_code"), error_type)
    code = next((int(each) for each in codes if each and _ERROR_CODE.fullmatch(str(each))), None)
    is_flagged = attributes.get("mcp.tool.result.is_error") in (True, "true")
    if not (error_type or code or is_flagged or span.has_error_status) or _is_cancelled(span):
        return None
    raised, original_message = _exception(span.exception)
    result = "\n".join(str(text) for name, text in attributes.items() if _RESULT_TEXT.fullmatch(name))
    # A code and `tool_error` say no more than that the call failed.
    last_resort = "" if code or error_type == "tool_error" else error_type
    text = original_message or result or span.status_message or span.exception.get("exception.message") or last_resort
    failure = outcomes.of_error_response(code, _shortened(str(text)), None)
    return failure and replace(failure, raised=raised)


def _exception(event: Mapping[str, Any]) -> tuple[stacks.Raised | None, str]:
    """Return the exception that the server's code raised, and its message if an SDK wrapped it in another."""
    name = str(event.get("exception.type", ""))[-MAX_SHORT_TEXT:].rpartition(".")[2]
    if raised := stacks.parse(_shortened(str(event.get("exception.stacktrace", "")))):
        return replace(raised, type=raised.type or name), raised.message if name and raised.type != name else ""
    return stacks.Raised(name, [], "deliberate" if name in _DELIBERATE else "library") if name else None, ""


def _shortened(text: str) -> str:
    return text if len(text) <= 2 * _END_LENGTH else f"{text[:_END_LENGTH]}\n{text[-_END_LENGTH:]}"


def _describe(spans: Sequence[Span], failure: Failure) -> dict[str, Any]:
    """The conventions put the arguments in one attribute, and Sentry gives each its own, as JSON."""
    given = {
        name: value
        for span in reversed(spans)
        for name, value in span.attributes.items()
        if name == _ARGUMENTS or name.startswith(_ARGUMENT_PREFIX)
    }
    if sum(len(str(value)) for value in given.values()) > _MAX_MASKED_LENGTH or any(map(_is_cut_short, given.values())):
        given, failure = {}, replace(failure, text=_NOT_MASKED)
    named = {name.removeprefix(_ARGUMENT_PREFIX): _decoded(value) for name, value in given.items()}
    arguments = named.get(_ARGUMENTS, named)
    report = failures.describe(ToolCall(spans[0].tool_name, arguments), failure)
    if not (given and isinstance(arguments, dict)):
        report.pop("argument_types", None)
    if not given:
        report["description"] = _mask_quotations(report["description"], spans[0].tool_name, failure)
    return report


def _mask_quotations(description: str, tool_name: str, failure: Failure) -> str:
    """With the arguments unknown, whatever a message quotes may be one."""
    is_bug = (failure.raised and failure.raised.cause == "bug") or kinds.reads_as_crash(failure.text)
    # The language's own errors name parts of the code, but a missing key is often data.
    quotes_code = is_bug and "KeyError" not in description

    def masked(quotation: re.Match[str]) -> str:
        opening, text, closing = quotation.groups()
        start, end = quotation.span()
        # The strings of an error in JSON are its message.
        is_name = description.startswith(":", end) and description[:start].rstrip().endswith(("{", ","))
        is_json = opening == '"' and (is_name or description.endswith(('":', '": '), 0, start))
        is_code = quotes_code and _NAME_IN_CODE.fullmatch(text)
        return quotation[0] if is_json or is_code or text == tool_name else f"{opening}{{*}}{closing}"

    return _QUOTATION.sub(masked, description)


def _is_cut_short(value: Any) -> bool:
    """An SDK with a limit on the length of attributes leaves JSON unclosed."""
    return isinstance(value, str) and not value.rstrip().endswith(_CLOSERS.get(value[:1], ""))


def _decoded(value: Any) -> Any:
    parsed = jsontext.loads(value) if isinstance(value, str) else None
    return value if parsed is None and value != "null" else parsed
