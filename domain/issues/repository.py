"""A project's repository, and the address of its new-issue page, filled with an issue's brief."""

import re
from bisect import bisect_right
from typing import ClassVar
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, Field

from domain.common.errors import InvalidInput
from domain.common.inputs import MAX_SHORT_TEXT, Choice, Input
from domain.common.jsontext import dumps
from domain.feedback.failures import telling_frames
from domain.feedback.models import StackFrame
from domain.issues.links import WebAddress
from domain.issues.models import Example, IssueBrief

# GitHub and nginx refuse 8 KiB, and a redirect through a sign-in page makes an address longer.
MAX_URL_LENGTH = 6000
_MAX_TITLE = 200
_MAX_FRAMES = 10


class RepositoryKind(Choice):
    """What a repository's host runs."""

    GITHUB = "github", "GitHub, or GitHub Enterprise."
    GITLAB = "gitlab", "GitLab, hosted or self-managed."


# The path of the new-issue page, and its parameters for the title and the body.
_FORMS = {
    RepositoryKind.GITHUB: ("issues/new", "title", "body"),
    RepositoryKind.GITLAB: ("-/issues/new", "issue[title]", "issue[description]"),
}


class Repository(BaseModel):
    """Where the team files its issues. `Issue.newIssueUrl` leads there."""

    url: str = Field(description="The address of its front page.")
    kind: RepositoryKind = Field(description="What its host runs.")

    @property
    def service(self) -> str:
        return "GitHub" if self.kind is RepositoryKind.GITHUB else "GitLab"

    def new_issue_url(self, brief: IssueBrief, dashboard_url: str) -> str:
        """Cut the brief's longest parts until the address fits."""
        path, title, body = _FORMS[self.kind]
        sections = _sections(brief)

        def address(length: int) -> str:
            blocks = (f"### {heading}\n\n{_code_block(_cut(text, length))}" for heading, text in sections)
            markdown = "\n\n".join([f"From [Backchannel]({dashboard_url}).", *blocks])
            form = {title: _cut(brief.title, _MAX_TITLE), body: markdown}
            return f"{self.url}/{path}?{urlencode(form)}"

        return address(bisect_right(range(1, MAX_URL_LENGTH), MAX_URL_LENGTH, key=lambda n: len(address(n))))


class RepositoryRequest(Input):
    reject_typos: ClassVar[bool] = True

    url: WebAddress | None = Field(None, description="Its http or https address. Null or empty clears it.")
    kind: RepositoryKind | None = Field(None, description="Needed unless the host's name has github or gitlab.")

    def repository(self) -> Repository | None:
        """Take the address of the repository, of any page in it, or for cloning it."""
        if self.url is None:
            return None
        parts = urlsplit(self.url)
        kind = self.kind or next((each for each in RepositoryKind if each in (parts.hostname or "")), None)
        if kind is None:
            raise InvalidInput("The host's name does not say what it runs. Give kind: github or gitlab.", "kind")
        names = list(filter(None, parts.path.partition("/-/")[0].split("/")))
        # Only GitLab has groups within groups.
        path = "/".join(names[:2] if kind is RepositoryKind.GITHUB else names).removesuffix(".git")
        url = f"{parts.scheme}://{parts.netloc}/{quote(path, safe='/%')}"
        if len(names) < 2 or len(url) > MAX_SHORT_TEXT:
            raise InvalidInput("url must be a repository's address, such as https://github.com/OWNER/NAME.", "url")
        return Repository(url=url, kind=kind)


def _sections(brief: IssueBrief) -> list[tuple[str, str]]:
    facts = {
        "Reports": f"{brief.count:,} from {brief.session_count:,} sessions",
        "Seen": f"{brief.first_seen:%Y-%m-%d} to {brief.last_seen:%Y-%m-%d}",
        "Severity": brief.severity,
        "Tool": brief.tool_name,
        "Regressed": brief.regressed and f"after {brief.resolved_in_release or 'it was resolved'}",
        "Releases": ", ".join(f"{each.release} ({each.count:,})" for each in brief.releases),
    }
    sections = [("Summary", "\n".join(f"{name}: {value}" for name, value in facts.items() if value))]
    for number, example in enumerate(brief.examples, 1):
        sections.append((f"Example {number}", example.description))
        if example.stack and not any(other.stack == example.stack for other in brief.examples[: number - 1]):
            frames = reversed(telling_frames(example.stack, _MAX_FRAMES))
            sections.append((f"Stack of example {number}, innermost first", "\n".join(map(_frame, frames))))
        if example.argument_types:
            types = (f"{name}: {type}" for name, type in sorted(example.argument_types.items()))
            sections.append((f"Argument types of example {number}", "\n".join(types)))
        if values := _values(example):
            sections.append((f"Values of example {number}", values))
    return sections


def _frame(frame: StackFrame) -> str:
    function = f" in {frame.function}" if frame.function else ""
    return f"{frame.place}{function}{'' if frame.in_app else ' (library)'}"


def _values(example: Example) -> str:
    if example.differences:
        return "\n".join(
            f"{each.path or 'value'}: observed {_json(each.observed)}, expected {_json(each.expected)}"
            for each in example.differences
        )
    given = {"Observed": example.observed_value, "Expected": example.expected_value}
    return "\n".join(f"{name}: {_json(value)}" for name, value in given.items() if value is not None)


def _json(value: object) -> str:
    return dumps(value).decode()


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _code_block(text: str) -> str:
    """Fence a reporter's text, so that it cannot mention anyone, load an image or run one of GitLab's quick actions."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
