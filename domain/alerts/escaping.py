"""Make reporters' text harmless in a message that another program will render."""

import re

# A zero-width space after these characters stops a mention, a link, an emoji, an entity or a spoiler from forming.
_TRIGGERS = re.compile(r"[@#\]]|[:.&|](?=\S)")
# Slack has no escape for its markup, and other services each have their own, so similar characters take its place.
# An underscore inside a word is no markup anywhere, and names of tools are full of them.
_MARKUP = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])")
_SIMILAR = {"*": "\u2217", "~": "\u223c", "`": "\u02cb", "_": "\u02cd"}
_SIMILAR_BRACKETS = str.maketrans("<>", "\u2039\u203a")
SLACK_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def for_plain_text(text: str) -> str:
    """Put the text on one line. Even a mail program makes links of plain text, so addresses are broken up."""
    return _TRIGGERS.sub("\\g<0>\u200b", " ".join(text.split()))


def for_slack(text: str) -> str:
    return _without_markup(text).translate(SLACK_ENTITIES)


def for_any_chat(text: str) -> str:
    return _without_markup(text).translate(_SIMILAR_BRACKETS)


def _without_markup(text: str) -> str:
    return _MARKUP.sub(lambda found: _SIMILAR[found[0]], for_plain_text(text))
