"""`backchannel tail`: an ordinary GraphQL subscriber that resumes from its cursor."""

import sys
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from pydantic.alias_generators import to_camel, to_snake

from backchannel.cli.remote import Remote, find_remote
from backchannel.cli.terminal import printable
from domain.access.keys import Scope
from domain.common.errors import CursorExpired, InvalidInput, Unavailable
from domain.common.inputs import Choice
from domain.common.jsontext import dumps, loads
from domain.feedback.filters import FeedbackFilter

_START = "{ feedbackList(first: 0) { streamCursor } }"
_FOLLOW = """subscription ($filter: FeedbackFilter, $after: String) { feedbackAdded(filter: $filter, after: $after) {
    cursor
    feedback {
        id createdAt category severity status description toolName ticker portfolioName sessionId clientType release
        environment observedValue expectedValue context
    }
} }"""
_RECOVERABLE = {"UNAVAILABLE": Unavailable, "RATE_LIMITED": Unavailable, "CURSOR_EXPIRED": CursorExpired}
_KEY_REFUSED = 4403
_RECONNECT_DELAY = 1.0

ListOption = Annotated[list[str] | None, typer.Option(help="Repeat it, or use commas, for several.")]
ValueOption = Annotated[str | None, typer.Option(help="Only reports with this value.")]


def tail(
    category: ListOption = None,
    severity: ListOption = None,
    min_severity: Annotated[str | None, typer.Option(help="This severity or a higher one.")] = None,
    status: ListOption = None,
    tool_name: Annotated[str | None, typer.Option("--tool-name", "--tool", help="Only this tool's.")] = None,
    ticker: ValueOption = None,
    portfolio_name: ValueOption = None,
    session_id: ValueOption = None,
    client_type: ValueOption = None,
    release: ValueOption = None,
    environment: ValueOption = None,
    search: Annotated[str | None, typer.Option(help="Words of the description.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each report as a line of JSON.")] = False,
) -> None:
    """Print reports as they arrive. It reconnects by itself, and misses none."""
    lists = {"category": category, "severity": severity, "status": status}
    filter = FeedbackFilter.parse(
        {name: ",".join(values or ()) for name, values in lists.items()}
        | {"min_severity": min_severity, "tool_name": tool_name, "ticker": ticker, "portfolio_name": portfolio_name}
        | {"session_id": session_id, "client_type": client_type, "release": release, "search": search}
        | {"environment": environment}
    )
    criteria = {to_camel(name): _as_graphql(getattr(filter, name)) for name in filter.narrowed_by}
    for report in _follow(find_remote(Scope.ADMIN), criteria):
        report |= {name: report[name].lower() for name in lists}
        print(_json_line(report) if as_json else _line(report), flush=True)


def _as_graphql(value: object) -> object:
    if isinstance(value, tuple):
        return [_as_graphql(item) for item in value]
    return value.name if isinstance(value, Choice) else value


def _json_line(report: dict[str, Any]) -> str:
    return dumps({to_snake(name): value for name, value in report.items()}).decode()


def _line(report: dict[str, Any]) -> str:
    subject = "".join(f"[{report[name]}] " for name in ("toolName", "ticker") if report[name])
    text = printable(subject + report["description"][:500])
    return f"{report['createdAt'][:19]}Z  {report['severity']:<6}  {report['category']:<17}  {text}"


def _follow(remote: Remote, criteria: dict[str, object]) -> Iterator[dict[str, Any]]:
    cursor: str | None = _current_cursor(remote)
    print(f"Following {remote.url}", file=sys.stderr, flush=True)
    outage_reported_at = None
    while True:
        try:
            cursor = cursor or _current_cursor(remote)
            for result in _results(remote, _FOLLOW, {"filter": criteria, "after": cursor}):
                cursor = result["feedbackAdded"]["cursor"]
                if report := result["feedbackAdded"]["feedback"]:
                    yield report
        except CursorExpired:
            print("The log was restored or pruned, so reports may have been missed. Following anew.", file=sys.stderr)
            cursor = None
        except Unavailable as outage:
            if outage_reported_at != cursor:
                print(f"{outage.message} Reconnecting.", file=sys.stderr, flush=True)
                outage_reported_at = cursor
        time.sleep(_RECONNECT_DELAY)


def _current_cursor(remote: Remote) -> str:
    [start] = _results(remote, _START, {})
    return str(start["feedbackList"]["streamCursor"])


def _results(remote: Remote, query: str, variables: dict[str, object]) -> Iterator[dict[str, Any]]:
    """Run one operation over graphql-transport-ws, and yield its results. Raise `Unavailable` if a retry may help."""
    from websockets import ConnectionClosed, Subprotocol, WebSocketException
    from websockets.sync.client import connect

    url = f"ws{remote.url.removeprefix('http')}/graphql"
    init = {"type": "connection_init", "payload": {"Authorization": f"Bearer {remote.key}"}}
    subscribe = {"type": "subscribe", "id": "1", "payload": {"query": query, "variables": variables}}
    try:
        with connect(url, subprotocols=[Subprotocol("graphql-transport-ws")], max_size=None) as socket:
            socket.send(dumps(init), text=True)
            socket.recv()
            socket.send(dumps(subscribe), text=True)
            while (message := loads(socket.recv()))["type"] != "complete":
                if message["type"] in ("next", "error"):
                    yield _data(message["payload"] if message["type"] == "next" else {"errors": message["payload"]})
    except (OSError, WebSocketException) as error:
        if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == _KEY_REFUSED:
            raise InvalidInput(f"The server at {remote.url} refused the key. Check BACKCHANNEL_KEY.") from None
        raise Unavailable(f"Cannot reach {remote.url}: {error}.") from None


def _data(result: dict[str, Any]) -> dict[str, Any]:
    for error in result.get("errors") or ():
        raise _RECOVERABLE.get(error.get("extensions", {}).get("code"), InvalidInput)(error["message"])
    return dict(result["data"])
