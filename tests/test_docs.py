"""The manual keeps up with the code: its settings, commands, routes, links and the tests that it names."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from backchannel.cli import app
from backchannel.proxy.command import proxy_parser
from backchannel.settings import PREFIX, Settings
from backchannel_client.gateway.command import wrap_parser
from mcp_bridge.endpoints import endpoints
from resolvers.operation import ANY_KEY
from rest.routes import ENDPOINTS
from transport.responses import HTTP_STATUS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
MARKDOWN = MarkdownIt("commonmark").enable("table")
VARIABLE = re.compile(rf"\b{PREFIX}[A-Z0-9_]+\b")
OPTION = re.compile(r"--[a-z][a-z0-9-]*")


def read(name):
    return (ROOT / "docs" / name).read_text()


def commands(command, words="backchannel"):
    if not hasattr(command, "commands"):
        return {words: command}
    return {
        name: leaf
        for word, child in command.commands.items()
        for name, leaf in commands(child, f"{words} {word}").items()
    }


COMMANDS = commands(typer.main.get_command(app))
GATEWAY_PARSERS = {"backchannel wrap": wrap_parser, "backchannel proxy": proxy_parser}


def settings():
    """The server's, those that stand in for an option, and the client's."""
    client = "".join(path.read_text() for path in (ROOT / "client" / "backchannel_client").glob("*.py"))
    return {
        *(PREFIX + name.upper() for name in Settings.model_fields),
        *(option.envvar for command in COMMANDS.values() for option in command.params if option.envvar),
        *VARIABLE.findall(client),
    }


def synopses():
    """Each command's line in a `text` block of cli.md, with the indented lines that continue it."""
    blocks = [token.content for token in MARKDOWN.parse(read("cli.md")) if token.info == "text"]
    lines = re.sub(r"\n +", " ", "".join(blocks)).splitlines()
    return {re.match(r"backchannel( [a-z][a-z-]*)+", line)[0]: line for line in lines}


def inline_parts(page):
    return [part for token in MARKDOWN.parse(page.read_text()) for part in token.children or ()]


def anchors(page):
    """As GitHub makes them."""
    tokens, seen = MARKDOWN.parse(page.read_text()), Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[position + 1].children)
            slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def is_dead(link, page):
    address = urlsplit(link)
    if address.scheme or address.netloc:
        return False
    target = (page.parent / unquote(address.path)).resolve() if address.path else page
    if not (target.exists() and target.is_relative_to(ROOT.resolve())):
        return True
    return bool(address.fragment) and target.suffix == ".md" and unquote(address.fragment) not in anchors(target)


def test_every_setting_has_a_row():
    first_cells = re.findall(r"^\|([^|]*)\|", read("settings.md"), re.MULTILINE)
    assert set(VARIABLE.findall(" ".join(first_cells))) == settings()


@EVERY_PAGE
def test_a_page_names_only_settings_that_exist(page):
    assert set(VARIABLE.findall(page.read_text())) - settings() - {f"{PREFIX}TEST_DATABASE_URL"} == set()


def test_every_command_has_a_synopsis_with_exactly_its_options():
    documented = synopses()
    assert documented.keys() == COMMANDS.keys()
    for name, command in COMMANDS.items():
        spellings = [{*one.opts, *one.secondary_opts} for one in command.params if one.param_type_name == "option"]
        if name in GATEWAY_PARSERS:
            options = re.findall(
                r"^  (--[\w-]+(?:, --[\w-]+)?)", GATEWAY_PARSERS[name](name).format_help(), re.MULTILINE
            )
            spellings = [set(option.split(", ")) for option in options]
        shown = set(OPTION.findall(documented[name]))
        assert [option for option in spellings if not option & shown] == [], f"undocumented options of {name}"
        assert shown.difference(*spellings) == set(), f"{name} has no such options"


def test_every_route_is_documented_with_its_scope_and_every_error_code_with_its_status():
    rows = re.findall(r"^\| (`[A-Z]+ /[^|]*)\|([^|]*)\|", read("rest.md"), re.MULTILINE)
    scopes = {
        route: set(re.findall(r"`(\w+)`", cell)) for routes, cell in rows for route in re.findall("`(.*?)`", routes)
    }
    for one in ENDPOINTS:
        if not one.path.startswith("/api/v1/"):
            assert scopes[f"{one.method} {one.path}"] == (set() if one.scopes == ANY_KEY else set(one.scopes)), one.path
    manual = "".join(page.read_text() for page in PAGES)
    assert {code for code, status in HTTP_STATUS.items() if f"| `{code}` | {status} |" not in manual} == set()


def test_every_mcp_tool_has_a_row():
    first_cells = re.findall(r"^\|([^|]*)\|", read("mcp.md").partition("## Tools")[2].partition("\n#")[0], re.MULTILINE)
    main, _ = endpoints(Settings().policy())
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == {tool.name for tool in main.tools}


@EVERY_PAGE
def test_links_lead_somewhere(page):
    links = [part.attrs.get("href") or part.attrs.get("src") for part in inline_parts(page)]
    assert [link for link in links if link and is_dead(link, page)] == []


def test_the_readmes_table_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("| Page | Covers |")[2]
    assert set(re.findall(r"\(docs/(.+?\.md)\)", table)) == {page.name for page in PAGES[1:]}


def test_dead_links_are_told_from_live_ones():
    links = ["rest.md", "rest.md#keys-and-scopes", "#serving", "../LICENSE", "gone.md", "rest.md#gone", "#gone"]
    assert [link for link in links if is_dead(link, ROOT / "docs" / "cli.md")] == links[-3:]


def test_the_files_that_the_architecture_names_exist():
    names = [part.content for part in inline_parts(ROOT / "docs" / "architecture.md") if part.type == "code_inline"]
    paths = [name for name in names if re.fullmatch(r"[a-z_.]+/[a-z_./]*", name)]
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_each_guarantee_names_tests_that_exist():
    rows = re.findall(r"^\| (?!Guarantee \|).*", read("guarantees.md"), re.MULTILINE)
    assert rows
    for row in rows:
        tests = re.findall(r"\[`(test_\w+)`\]\(\.\./(tests/[\w/]+\.py)\)", row)
        assert 0 < len(tests) == row.count("`test_"), f"each test must link to its file: {row}"
        for name, file in tests:
            assert re.search(rf"^def {name}\(", (ROOT / file).read_text(), re.MULTILINE), f"{file} lacks {name}"
