"""How many calls a sampled span stands for."""

import re
from collections.abc import Hashable
from random import random

# Callers can write a trace's state, so a rate that no sampler would use is not believed.
MAX_WEIGHT = 100_000

_OPENTELEMETRY = re.compile(r"(?:^|,)\s*ot=(?:[^,;]*;)*?(?:th:([0-9a-f]{1,14})|p:(\d{1,2}))\s*(?:[;,]|$)")
_SENTRY = re.compile(r"(?:^|,)\s*sentry\.sample_rate=(0\.\d{1,20})\s*(?:,|$)")
# W3C's Trace Context lets a longer state be cut.
_MAX_STATE_LENGTH = 2048


def sampling_rate(trace_state: str) -> float:
    """Return the chance with which the span was kept, or 1 if its state names none."""
    rate = 1.0
    if stated := _OPENTELEMETRY.search(trace_state, 0, _MAX_STATE_LENGTH):
        # `th` is the hexadecimal fraction of traces that are dropped. The earlier `p` keeps one in 2 ** p.
        threshold, exponent = stated.groups()
        rate = 1 - int(threshold, 16) / 16 ** len(threshold) if threshold else 0.5 ** int(exponent)
    elif stated := _SENTRY.search(trace_state, 0, _MAX_STATE_LENGTH):
        rate = float(stated[1])
    return rate if rate * MAX_WEIGHT >= 0.99 else 1


class Weigher:
    """Give spans whole weights, since rollups count in integers.

    Each group carries its remainder to its next span, so its total is right to within 1. The first remainder is
    random, so that the rounding favours neither direction over many requests.
    """

    def __init__(self) -> None:
        self._remainders: dict[Hashable, float] = {}

    def weight(self, trace_state: str, group: Hashable) -> int:
        if not trace_state or (rate := sampling_rate(trace_state)) == 1:
            return 1
        whole, self._remainders[group] = divmod(self._remainders.get(group, random()) + 1 / rate, 1)
        return int(whole)
