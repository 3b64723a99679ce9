"""Order releases by semver and PEP 440. Where the order is in doubt, neither release is older."""

import re
from itertools import takewhile
from typing import NamedTuple

import semver
from packaging.version import InvalidVersion, Version

# A package's name may lead the version, as in "quotes@1.4.2" or "release-1.4". What `git describe` adds, and a
# build's details, may follow it.
_RELEASE = re.compile(
    r"""(?: (?P<package>.+)@ | (?P<prefix>[a-z][\w/. -]*?)[/ _-] (?=v?\d+\.|v?\d+$|\d{4}-\d\d-\d\d) )?? v?
    (?P<numbers> (?:\d{1,9}!)? (?:\d{4}-\d\d-\d\d|\d{1,30}) (?:\.\d{1,30})* )
    (?P<suffix> (?:[-_.a-z][\w.-]*?)?? )
    (?: -(?P<commits>\d{1,9})-g[0-9a-f]{4,40}(?:-dirty)? )?
    (?: \+[\w.-]* | \ \([^()]*\) )?""",
    re.ASCII | re.VERBOSE,
)
_COMMIT = re.compile(r"g?(?!\d+$)[0-9a-f]{7,40}")
_YEARS = range(2000, 2200)
# These stages come in this order in both standards.
_STAGES = frozenset({"alpha", "beta", "rc"})
# Any other label, such as "hotfix" or "alpine", may as well follow the plain release as precede it.
_PRERELEASE_LABELS = _STAGES | {"", "canary", "dev", "next", "nightly", "pre", "preview", "snapshot"}


class _Release(NamedTuple):
    package: str | None
    numbers: Version
    suffix: str
    commits_since: int

    @property
    def scheme(self) -> tuple[bool, bool]:
        """Whether it has dots, and whether it is a date. Build numbers, versions and dates have no common order."""
        major, dotted = self.numbers.major, len(self.numbers.release) > 1
        return dotted, (dotted and major in _YEARS) or major >= _YEARS.start * 10_000


def check_names_a_build(release: str) -> str:
    """Refuse words such as "next sprint", which no report's release could be compared with."""
    text = release.strip().lower()
    if not (_RELEASE.fullmatch(text) or any(map(_COMMIT.fullmatch, re.split(r"[\W_]+", text)))):
        raise ValueError("must be a version, a date, a build number or a commit, such as 1.4.2")
    return release


def is_older(release: str | None, other: str | None) -> bool:
    ours, theirs = _parse(release), _parse(other)
    if ours is None or theirs is None or ours.scheme != theirs.scheme:
        return False
    if ours.package and theirs.package and ours.package != theirs.package:
        return False
    if ours.numbers != theirs.numbers:
        return ours.numbers < theirs.numbers
    if ours.suffix == theirs.suffix:
        return ours.commits_since < theirs.commits_since
    verdicts = {order(ours.suffix, theirs.suffix) for order in (_precedes_in_pep_440, _precedes_in_semver)}
    return verdicts - {None} == {True}


def _parse(release: str | None) -> _Release | None:
    parts = _RELEASE.fullmatch((release or "").strip().lower())
    if parts is None:
        return None
    numbers = Version(parts["numbers"].replace("-", "."))
    match numbers.release:
        # Tools write 0.0.0 where they know no version.
        case [0, *rest] if not any(rest):
            return None
        # A commit's hash, such as 1234a56, or a date in an unknown order.
        case [_] if parts["suffix"]:
            return None
        case [day, month, year] if 0 < min(day, month) <= 12 and max(day, month) <= 31 and year in _YEARS:
            return None
    return _Release(parts["package"] or parts["prefix"], numbers, parts["suffix"], int(parts["commits"] or 0))


def _precedes_in_pep_440(*suffixes: str) -> bool | None:
    # PEP 440 would take 1.0.0-1 for a post-release, but Python's tools never write one so.
    if any(re.fullmatch(r"-\d+", suffix) for suffix in suffixes):
        return None
    try:
        ours, theirs = (Version(f"1{suffix}") for suffix in suffixes)
    except InvalidVersion:
        return None
    return ours < theirs


def _precedes_in_semver(*suffixes: str) -> bool | None:
    if not all(suffix.startswith("-") for suffix in suffixes if suffix):
        return None
    prereleases = [_identifiers(suffix) for suffix in suffixes if suffix]
    if not all(prereleases):
        return None
    labels = {"" if first.isdigit() else first for first, *_ in prereleases}
    if not (labels <= _PRERELEASE_LABELS if len(prereleases) == 1 else len(labels) == 1 or labels <= _STAGES):
        return None
    ours, theirs = (semver.Version(1, prerelease=".".join(_identifiers(suffix)) or None) for suffix in suffixes)
    has_commit = any(_COMMIT.fullmatch(part) for suffix in suffixes for part in re.split("[-_.]", suffix))
    if has_commit and ours.prerelease and f"{theirs.prerelease}.".startswith(f"{ours.prerelease}."):
        return None
    return ours < theirs


def _identifiers(suffix: str) -> list[str]:
    """Split a pre-release so that its numbers compare as numbers, as in rc10. A commit's hash ends it."""
    ordered = takewhile(lambda part: not _COMMIT.fullmatch(part), re.split("[-_.]", suffix))
    return re.findall(r"[a-z]+|\d{1,30}", ".".join(ordered))
