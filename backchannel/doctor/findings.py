from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


class Finding(NamedTuple):
    level: Level
    fact: str
    advice: str = ""


def ok(fact: str) -> Finding:
    return Finding(Level.OK, fact)


def warn(fact: str, advice: str) -> Finding:
    return Finding(Level.WARN, fact, advice)


def fail(fact: str, advice: str) -> Finding:
    return Finding(Level.FAIL, fact, advice)
