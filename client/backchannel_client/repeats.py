"""The cap on reports of one failure. Repeats beyond it are counted, and the count goes out with a later report."""

import re
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from backchannel_client.definition import DEFINITION
from backchannel_client.statuses import find_statuses

_RULES = DEFINITION["failures"]

WINDOW_SECONDS = 60

Item = TypeVar("Item")


def fingerprint(report: Mapping[str, Any]) -> int:
    """Ids, counts and times differ between repeats of one failure. A status, a code or a stack makes it another."""
    if key := report.get("problem_key"):
        return hash(key)
    text = report["description"]
    template = re.sub(r"\w+", lambda word: "0" if re.search(r"\d", word[0]) else word[0], text)
    frames = [(frame["file"], frame["line"]) for frame in report.get("stack", ()) if frame["in_app"]]
    return hash((template, report.get("failure_kind"), *find_statuses(text).values(), *frames))


@dataclass
class _Window(Generic[Item]):
    ends: float = 0.0
    reported: int = 0
    skipped: int = 0
    last_skipped: Item | None = None


class RepeatCap(Generic[Item]):
    """Not thread-safe. An item is whatever the caller needs in order to report a repeat later."""

    def __init__(self) -> None:
        self._windows: dict[Hashable, _Window[Item]] = {}
        self._evicted: list[_Window[Item]] = []

    def admit(self, fingerprint: Hashable, item: Item) -> int | None:
        """Return how many repeats were skipped since the last report, or None if this one is to be skipped too."""
        window = self._windows[fingerprint] = self._windows.pop(fingerprint, _Window())
        if len(self._windows) > _RULES["fingerprints"]:
            oldest = self._windows.pop(next(iter(self._windows)))
            self._evicted += [oldest] if oldest.skipped else []
        if (now := time.monotonic()) >= window.ends:
            window.ends, window.reported = now + WINDOW_SECONDS, 0
        if window.reported >= _RULES["repeats_per_minute"]:
            window.skipped, window.last_skipped = window.skipped + 1, item
            return None
        skipped = window.skipped
        window.reported, window.skipped, window.last_skipped = window.reported + 1, 0, None
        return skipped

    def overdue(self, *, everything: bool = False) -> list[tuple[Item, int]]:
        """Take the last skipped repeat of each failure whose minute is over, with the number of the others skipped."""
        now = time.monotonic()
        windows = [*self._evicted, *(window for window in self._windows.values() if everything or now >= window.ends)]
        due = [(window.last_skipped, window.skipped - 1) for window in windows if window.last_skipped is not None]
        self._evicted = []
        for window in windows:
            window.skipped, window.last_skipped = 0, None
        return due
