"""The client's logger. It writes into the host's log, so each warning appears once."""

import logging

logger = logging.getLogger("backchannel_client")

_MAX_TOPICS = 100


class WarnOnce:
    def __init__(self) -> None:
        self._warned: set[str] = set()

    def warn(self, topic: str, message: str) -> None:
        if topic not in self._warned and len(self._warned) < _MAX_TOPICS:
            self._warned.add(topic)
            logger.warning("%s", message)

    def reset(self, topic: str) -> bool:
        """Allow another warning about `topic`, and return whether there had been one."""
        warned = topic in self._warned
        self._warned.discard(topic)
        return warned
