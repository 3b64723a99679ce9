"""Read the error output inside a report: colour codes, stack frames, exceptions and error fields."""

import re

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033|\ufffd)\[[\d;]{0,20}+[A-Za-z]")
_FRAME = re.compile(
    r"""
    (?:(?=[ETa])|^)(?:  # Most positions are ruled out by this alone.
      (?:Exception\ Group\ )?Traceback\ \(most\ recent\ call\ last\):?
    | ^[ \t|]*+File\ "[^"\n]*+",\ line\ \d.*+(?:\n[ \t|]{3,}+(?![\w.]++:\ ).*+)*+   # Python, with its source lines
    | ^[ \t]++(?:at\ \S|from\ \S+:\d|\.\.\.\ \d++\ ).*+                             # JavaScript, Java, .NET, Ruby
    | \bat\ (?:[^\s(]{1,200}+\ ?\([^\s()]{1,200}:\d++\)|[^\s(:]{1,200}+:\d++:\d++)  # the same on one line
    | ^(?:.{0,200}\n\t\S+\.go:\d|goroutine\ \d|\#\d++\ +[/{0]).*+                   # Go, PHP, C
    )""",
    re.VERBOSE | re.MULTILINE,
)
_EXCEPTION = re.compile(r"^[ \t|]*+((?:[\w.$]*(?:Error|Exception)\b|panic:).*+)", re.MULTILINE)
_EXCEPTION_TYPE = re.compile(
    r"(?:^|: )(?:\w++\.)*+([A-Z]\w*+)(?=:|$| \[)|\b([A-Z]\w{0,80}(?:Error|Exception))\b", re.MULTILINE
)

# Names of fields whose value identifies the fault, as in `"code": 7`. Such a value is never masked.
FAULT_FIELD = re.compile(
    r"(?i:err(?:or|no)?s?|exception(?:_type)?|code|status|reason|message|msg|detail|field|column|param(?:eter)?|argument)$"
)


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def without_frames(text: str) -> str:
    return _FRAME.sub("", text)


def text_before_trace(text: str) -> str:
    return _FRAME.split(text, maxsplit=1)[0]


def find_exception_type(text: str) -> str | None:
    found = _EXCEPTION_TYPE.search(find_exception(text) or text)
    return found[1] or found[2] if found else None


def find_exception(text: str) -> str | None:
    """Return the line of a stack trace that has the exception's type and message."""
    frames = list(_FRAME.finditer(text))
    if not frames:
        return None
    if "File " in frames[-1][0]:
        # Python prints the exception last, and its type may have any name.
        return text[frames[-1].end() :].strip(" |\r\n").partition("\n")[0] or None
    found = _EXCEPTION.search(without_frames(text))
    return found[1] if found else None
