"""The labels that rollups are grouped by, and how many distinct names each may have."""

from datetime import timedelta
from enum import StrEnum


class Label(StrEnum):
    TOOL_NAME = "tool_name"
    RELEASE = "release"
    CLIENT_TYPE = "client_type"
    ENVIRONMENT = "environment"


# Calls without a release or an environment are counted under this name.
UNNAMED = ""
# Names past a project's limit are counted under this one.
OVERFLOW = "(other)"
LIMITS = {Label.TOOL_NAME: 500, Label.RELEASE: 200, Label.CLIENT_TYPE: 100, Label.ENVIRONMENT: 50}
# A name with no call for this long stops counting towards the limit. Otherwise old releases would use it up.
IDLE_AFTER = timedelta(days=7)

Names = dict[Label, set[str]]
