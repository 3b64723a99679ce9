"""The names by which rollups are kept, and the limits on their number."""

from datetime import timedelta
from enum import StrEnum


class Label(StrEnum):
    TOOL_NAME = "tool_name"
    RELEASE = "release"
    CLIENT_TYPE = "client_type"


# Names past a project's limit are counted under this one.
OVERFLOW = "(other)"
LIMITS = {Label.TOOL_NAME: 500, Label.RELEASE: 200, Label.CLIENT_TYPE: 100}
# A name that has been idle for this long no longer counts towards the limit, or releases would fill it for good.
IDLE_AFTER = timedelta(days=7)

Names = dict[Label, set[str]]
