"""How a failure is masked and classified. Each test runs on both packages, whose reports must be equal."""

import html
import json
import random
import string
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from backchannel_client.failures import describe
from backchannel_client.outcomes import Failure, ToolCall
from tests.client import packages
from tests.support import programs

DESCRIBE = """
const { describe } = require("./node_modules/backchannel-client/dist/client-js/src/failures.js");
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const [given, schema, text, data] = JSON.parse(line);
  const call = { method: "tools/call", name: "tool", arguments: given, schema };
  console.log(JSON.stringify(describe(call, { text, data: data ?? undefined })));
});
"""


@pytest.fixture(scope="module")
def report_of():
    command, pipe = [programs.node(), "--eval", DESCRIBE], subprocess.PIPE
    with subprocess.Popen(command, cwd=packages.npm_project(), stdin=pipe, stdout=pipe) as node:

        def report_of(arguments, text, schema=None, data=None):
            node.stdin.write(json.dumps([arguments, schema, text, data]).encode() + b"\n")
            node.stdin.flush()
            report = describe(ToolCall("tool", arguments, schema), Failure(text, data))
            assert json.loads(node.stdout.readline()) == report
            return report

        yield report_of


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


ENCODINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    lambda value: json.dumps(value, ensure_ascii=False, indent=2),
    lambda value: json.dumps(json.dumps(value)),
    lambda value: json.dumps(value).replace("/", "\\/"),
    lambda value: repr(str(value).encode()),
    lambda value: quote(str(value)),
    lambda value: quote_plus(str(value)),
    lambda value: quote(quote(str(value), safe=""), safe=""),
    lambda value: quote(json.dumps(value)),
    lambda value: html.escape(str(value)),
    lambda value: value.upper() if isinstance(value, str) else str(value),
    lambda value: " ".join(str(value).split()),
]
SEPARATORS = [" ", "/", "\\", "\n", "\t", '"', "'", "&", "%", "+", "-", ".", "@", ": ", "<", " é", "ß ", "价格", "🙂 "]


def test_no_argument_is_reported_in_any_usual_encoding(report_of):
    chance = random.Random(27)

    def word():
        # No letter that could complete an escape comes first, since `\n` or `%41` would then be read in two ways.
        secrets.append(chance.choice("ghjkmpqswyz") + "".join(chance.choices(string.ascii_lowercase, k=6)))
        return secrets[-1]

    def value(depth):
        match chance.randrange(6 if depth < 3 else 4):
            case 0:
                secrets.append(str(chance.randrange(10**6, 10**12)))
                return int(secrets[-1])
            case 4:
                return [value(depth + 1) for _ in range(chance.randint(1, 3))]
            case 5:
                return {word(): value(depth + 1) for _ in range(chance.randint(1, 3))}
        return word() + "".join(chance.choice(SEPARATORS) + word() for _ in range(chance.randrange(5)))

    for _ in range(1000):
        secrets = []
        arguments = {"first": value(0), "second": value(0)}
        first, second = (chance.choice(ENCODINGS)(given) for given in arguments.values())
        report = report_of(arguments, f"Cannot use {first} beside ({second}).", data={"got": [first, arguments]})
        written = json.dumps(report).lower()
        assert [secret for secret in secrets if secret in written] == [], (arguments, first, second, report)
        assert report["failure_kind"] == "rejected_input"
        assert report["description"].startswith("tool failed: Cannot use ")


@pytest.mark.parametrize(
    ("arguments", "error", "masked", "kind"),
    [
        ({"path": "/srv/a b.txt"}, "open '/srv/a b.txt'", "open '{path}'", "rejected_input"),
        ({"path": "notes.txt"}, r"No C:\docs\notes.txt", r"No C:\docs\{path}", "rejected_input"),
        ({"path": "/srv/plans/x.md"}, "No such folder: /srv/plans", "No such folder: {path}", "rejected_input"),
        ({"path": "plans/2031/x.md"}, "No folder /srv/plans/2031", "No folder /srv/{path}", "rejected_input"),
        ({"sql": "SELECT * FROM payroll"}, "no such table: payroll", "no such table: {sql}", "rejected_input"),
        ({"sql": "SELEC name FROM t"}, 'near "SELEC": syntax error', 'near "{sql}": syntax error', "rejected_input"),
        ({"sql": "VALUES ('Ada King', 1)"}, 'Taken: "name: Ada King"', 'Taken: "name: {sql}"', "rejected_input"),
        (
            {"sql": "VALUES ('Ada O''Hara')"},
            "(name)=(Ada O'Hara) is taken",
            "(name)=({sql}) is taken",
            "rejected_input",
        ),
        ({"body": '{"to": "Ada King"}'}, "No Ada King here", "No {body} here", "rejected_input"),
        ({"sql": "VALUES ('Ada', 'King')"}, "Row (Ada, King) is bad", "Row ({sql}, {sql}) is bad", "error"),
        ({"code": "log('Error', 'disk')"}, "Error: Disk is full", "Error: Disk is full", "error"),
        ({"sql": "SELECT pay FROM t"}, r'{"e": "No \"pay\"."}', r'{"e": "No \"{sql}\"."}', "rejected_input"),
        ({"sql": "FROM '/a/b.csv'"}, r'{"e": "No \"/a/b.csv\""}', r'{"e": "No \"{sql}\""}', "rejected_input"),
        ({"sql": "SELECT DATE 'Ada'"}, 'Bad date "Ada"', 'Bad date "{sql}"', "rejected_input"),
        ({"url": "https://a.example.test/x"}, "ENOTFOUND a.example.test", "ENOTFOUND {url}", "rejected_input"),
        ({"text": "Dear Ada Lovelace"}, "Too long: 'Dear Ada Lov...'", "Too long: '{text}...'", "rejected_input"),
        ({"text": "one two three four five six"}, "Saw two three four five six", "Saw {text}", "rejected_input"),
        ({"name": "张伟"}, "找不到张伟的记录", "找不到{name}的记录", "rejected_input"),
        ({"name": ""}, "No user ''", "No user '{name}'", "rejected_input"),
        ({"account": 12345678}, "No 12,345,678 here", "No {account} here", "rejected_input"),
        ({"order_id": 42}, "Order 42 is unknown", "Order {order_id} is unknown", "rejected_input"),
        ({"limit": 900}, "limit is 900, over 500", "limit is {limit}, over 500", "rejected_input"),
        ({"limit": 3}, "Gave up after 3 attempts", None, "error"),
        ({"id": 404}, "Upstream returned status 404", None, "error"),
        ({"country": "IN"}, "Fault in the index", None, "error"),
        ({"query": "the table of contents"}, "The table notes does not exist", None, "error"),
        ({"city": "Sampleford"}, "HTTP 502 for Sampleford", "HTTP 502 for {city}", "error"),
        ({"city": "Sampleford"}, "Sampleford timed out", "{city} timed out", "error"),
        ({"file": "timeout.log"}, "No timeout.log", "No {file}", "rejected_input"),
        ({"field": "password"}, "password=hunter2hunter2 failed", "{field}=[redacted] failed", "rejected_input"),
        ({"ages": {"ada@example.test": 36}}, "No ada@example.test", "No {ages}", "rejected_input"),
        ({"code": "x = 1"}, "Cannot read properties of undefined (reading 'id')", None, "crash"),
        ({}, "Error executing tool tool", None, "crash"),
    ],
)
def test_what_an_error_quotes_is_masked_and_the_rest_is_kept(arguments, error, masked, kind, report_of):
    report = report_of(arguments, error)
    assert (report["description"], report["failure_kind"]) == (f"tool failed: {masked or error}", kind)


def test_the_schema_says_which_names_and_values_are_no_secret(report_of):
    schema = record(
        format={"enum": ["csv", "xml"]},
        edits={"type": "array", "items": {"$ref": "#/$defs/edit"}},
        labels={"type": "object", "additionalProperties": {"type": "string"}},
    ) | {"$defs": {"edit": record(["old"], old={"type": "string"})}}
    arguments = {"format": "xml", "edits": [{"old": "total"}], "labels": {"Lovelace": "x"}, "ada@example.test": 1}
    report = report_of(arguments, "No total for Lovelace or ada@example.test as xml", schema)
    assert report["description"] == "tool failed: No {edits[].old} for {labels} or {*} as xml"
    assert report["argument_types"] == {"format": "string", "edits": "array", "labels": "object", "*": "number"}
    assert report["context"] == {"automatic": True, "argument": "edits[].old"}

    misnamed = report_of({"edits": [{"old_text": "total"}], "fmt": "csv"}, "bad request", schema)
    assert misnamed["failure_kind"] == "invalid_call"
    assert misnamed["context"] == {"automatic": True, "argument": "edits[].old", "tried_names": ["fmt", "old_text"]}


@pytest.mark.parametrize(
    ("count", "kind"), [("many", "invalid_call"), ([1], "invalid_call"), ("5", "error"), (None, "error")]
)
def test_only_what_no_server_would_accept_is_an_invalid_call(count, kind, report_of):
    assert report_of({"count": count}, "it broke", record(count={"type": "integer"}))["failure_kind"] == kind


TRACES = {
    "KeyError": """Traceback (most recent call last):
  File "/opt/v/lib/python3.12/site-packages/mcp/server/tools.py", line 9, in run
    return await call()
  File "/opt/v/lib/python3.12/site-packages/shop/prices.py", line 31, in quote
    return cache.get(item)
  File "/opt/v/lib/python3.12/site-packages/cachetools/lru.py", line 4, in get
KeyError: 'price'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/opt/v/lib/python3.12/site-packages/mcp/server/tools.py", line 12, in run
mcp.UnexpectedToolError: Error executing tool""",
    "TypeError": """TypeError: price is undefined
    at Array.map (<anonymous>)
    at quote (file:///C:/Program Files (x86)/shop/prices.js:31:7)
    at async /srv/node_modules/@modelcontextprotocol/sdk/dist/mcp.js:9:1
    at process.processTicksAndRejections (node:internal/process/task_queues:105:5)""",
    "IllegalStateException": """java.lang.IllegalStateException: no price
\tat java.base/java.util.Optional.orElseThrow(Optional.java:403)
\tat com.example.Prices.quote(Prices.java:31)
\tat io.modelcontextprotocol.server.McpAsyncServer.call(McpAsyncServer.java:9)""",
    "NullReferenceException": """System.NullReferenceException: no price
   at Shop.Prices.quote(String item) in /src/Prices.cs:line 31
   at ModelContextProtocol.Server.Tool.Invoke() in /_/Tool.cs:line 9""",
    "panic": """panic: runtime error: index out of range

goroutine 7 [running]:
main.(*Prices).quote({0x1, 0x2})
\t/src/prices.go:31 +0x1d
github.com/modelcontextprotocol/go-sdk/mcp.call()
\t/go/pkg/mod/github.com/modelcontextprotocol/go-sdk@v1.0.0/mcp/server.go:9 +0x2""",
}


@pytest.mark.parametrize("exception", TRACES)
def test_a_stack_trace_in_an_error_is_read(exception, report_of):
    report = report_of({}, TRACES[exception])
    assert (report["failure_kind"], report["context"]["exception_type"]) == ("crash", exception)
    [own] = [frame for frame in report["stack"] if frame["in_app"]]
    assert (own["function"].endswith("quote"), own["line"], "rices." in own["file"]) == (True, 31, True)
    assert not report["stack"][0]["in_app"]


def test_a_stack_trace_in_an_argument_is_not_the_servers(report_of):
    report = report_of({"log": TRACES["TypeError"]}, f"Cannot parse {TRACES['TypeError']}")
    assert (report["failure_kind"], "stack" in report) == ("rejected_input", False)
