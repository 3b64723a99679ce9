"""Decide whether a report that joins a closed issue is a regression."""

import re
from enum import Enum, auto
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from domain.feedback.models import UNRESOLVED, Status

# A package's name may lead the version, as in "quotes@1.4.2" or "release-1.4".
_NAMED = re.compile(r"(?P<name>[A-Za-z@][\w@/.-]*?[@/ _-])?v?(?P<version>\d.*)", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PRERELEASE = re.compile(r"(\d+(?:\.\d+)+)-[A-Za-z][\w.+-]*")
_YEARS = range(2000, 2200)


class Outcome(Enum):
    NOTHING = auto()
    DISMISS_REPORT = auto()
    RESOLVE_REPORT = auto()
    REOPEN_ISSUE = auto()


class IssueState(NamedTuple):
    status: Status
    # The number of the project's last event when it was resolved.
    resolved_seq: int | None = None
    resolved_in_release: str | None = None


def outcome_of_joining(issue: IssueState, status: Status, seq: int, release: str | None, *, imported: bool) -> Outcome:
    """Decide what happens to the issue or the report. The arguments after `issue` describe the report."""
    if issue.status in UNRESOLVED or status not in UNRESOLVED:
        return Outcome.NOTHING
    if issue.status is Status.DISMISSED:
        return Outcome.DISMISS_REPORT
    if seq <= (issue.resolved_seq or 0) or is_older(release, issue.resolved_in_release):
        return Outcome.RESOLVE_REPORT
    return Outcome.NOTHING if imported else Outcome.REOPEN_ISSUE


def is_older(release: str | None, other: str | None) -> bool:
    """Compare two releases. Return False unless they share a version scheme and name no different packages."""
    ours, theirs = _parse(release), _parse(other)
    if ours is None or theirs is None:
        return False
    (package, version), (other_package, other_version) = ours, theirs
    if package and other_package and package != other_package:
        return False
    return _is_calver(version) == _is_calver(other_version) and version < other_version


def _is_calver(version: Version) -> bool:
    return version.major in _YEARS and len(version.release) > 1


def _parse(release: str | None) -> tuple[str, Version] | None:
    named = _NAMED.fullmatch(release or "")
    if named is None:
        return None
    name, version = named["name"] or "", named["version"].partition("+")[0]
    # A commit's hash can pass for a version: 1234a56 would be an alpha of 1234.
    if _COMMIT.fullmatch(version) and not version.isdigit():
        return None
    try:
        return name, Version(version.replace("-", ".") if _DATE.fullmatch(version) else version)
    except InvalidVersion:
        prerelease = _PRERELEASE.fullmatch(version)
        return (name, Version(f"{prerelease[1]}.dev0")) if prerelease else None
