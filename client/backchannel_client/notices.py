"""The client's log, which says each thing once: it is written into somebody else's server log."""

import logging

logger = logging.getLogger("backchannel_client")

_MOST_TOPICS = 100


class Notices:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def warn(self, topic: str, message: str) -> None:
        if topic not in self._said and len(self._said) < _MOST_TOPICS:
            self._said.add(topic)
            logger.warning("%s", message)

    def settle(self, topic: str) -> bool:
        """Allow `topic` to be raised again. True if it had been raised."""
        raised = topic in self._said
        self._said.discard(topic)
        return raised
