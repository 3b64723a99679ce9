"""An exception's type and frames, from the exception itself or from a stack trace in a text."""

import dis
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Literal

from backchannel_client.definition import DEFINITION

_RULES = DEFINITION["stacks"]
_PACKAGE, _FRAMEWORK, _RUNTIME_FILE, _RUNTIME_FUNCTION = (
    re.compile(_RULES[name]) for name in ("package", "framework", "runtime_file", "runtime_function")
)
_SDK_MODULES = ("mcp", "mcp_types", "fastmcp")

Frame = dict[str, Any]
"""`file`, `function`, `line` and `in_app`."""

Cause = Literal["bug", "library", "deliberate"]
"""Who raised an exception: the language, a library or the operating system, or the server's own code on purpose."""


@dataclass(frozen=True)
class Raised:
    type: str
    # Innermost last.
    frames: Sequence[Frame]
    cause: Cause = "bug"
    message: str = ""


def of_exception(raised: BaseException, *, hidden: bool = False) -> Raised:
    """Describe a live exception. `hidden` says that the SDK kept it from the agent, as it does with a crash."""
    steps = traceback.walk_tb(raised.__traceback__)
    frames = _marked([(frame.f_code.co_filename, frame.f_code.co_name, line) for frame, line in steps])
    cause: Cause = "bug" if hidden else _cause(raised, frames)
    return Raised(type(raised).__name__, frames, cause, str(raised))


def _cause(raised: BaseException, frames: Sequence[Frame]) -> Cause:
    # These classes mean "this should not happen", whoever raises them.
    if isinstance(raised, AssertionError | RuntimeError):
        return "bug"
    step = _innermost(raised)
    is_explicit = step and dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"
    if is_explicit and (frames[-1]["in_app"] or _was_raised_by_sdk(raised)):
        return "deliberate"
    return "library" if isinstance(raised, OSError) or type(raised).__module__ != "builtins" else "bug"


def unwrapped(raised: BaseException) -> BaseException:
    """Return the exception that left the server's own code, without those that an SDK or a task group put around it."""
    for _ in range(_RULES["frames"]):
        members: Any = getattr(raised, "exceptions", None)
        if isinstance(members, tuple) and len(members) == 1 and isinstance(members[0], BaseException):
            raised = members[0]
        elif _was_raised_by_sdk(raised) and (inner := raised.__cause__ or raised.__context__):
            raised = inner
        else:
            break
    return raised


def is_sdk_error(raised: BaseException) -> bool:
    """Whether this is one of the classes that an SDK offers for failing on purpose, such as `ToolError`."""
    return any(base.__module__.partition(".")[0] in _SDK_MODULES for base in type(raised).__mro__)


def _was_raised_by_sdk(raised: BaseException) -> bool:
    step = _innermost(raised)
    return bool(step and str(step.tb_frame.f_globals.get("__name__")).partition(".")[0] in _SDK_MODULES)


def _innermost(raised: BaseException) -> TracebackType | None:
    step = raised.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    return step


def parse(text: str) -> Raised | None:
    """Read the stack trace in a text. Of chained exceptions, take the last that passed through the server's code."""
    for form in _RULES["formats"]:
        if found := list(_exceptions(text, form)):
            return ([one for one in found if any(frame["in_app"] for frame in one.frames)] or found)[-1]
    return None


def _exceptions(text: str, form: Mapping[str, Any]) -> Iterator[Raised]:
    """Yield an exception for each run of frames. A line that names an exception ends a run."""
    heading = re.compile(form["exception"], re.ASCII | re.MULTILINE)
    runs: list[list[re.Match[str]]] = []
    for frame in re.finditer(form["frame"], text, re.ASCII | re.MULTILINE):
        if not runs or heading.search(text[runs[-1][-1].end() : frame.start()]):
            runs.append([])
        runs[-1].append(frame)
    for index, run in enumerate(runs):
        if form["innermost_first"]:
            headings = list(heading.finditer(text[runs[index - 1][-1].end() if index else 0 : run[0].start()]))
            named, run = headings[-1] if headings else None, run[::-1]
        else:
            named = heading.search(text[run[-1].end() :].partition("\n")[2])
        parts = [dict(zip(form["groups"], frame.groups(), strict=True)) for frame in run]
        # A log may have wrapped a long path.
        frames = _marked([(re.sub(r" *\n *", "", part["file"]), part["function"], int(part["line"])) for part in parts])
        name, message = (named[1], (named[2] or "").strip()) if named else ("", "")
        yield Raised(name, frames, "deliberate" if name in _RULES["deliberate_types"] else "bug", message)


def _marked(places: Sequence[tuple[str, str | None, int | None]]) -> list[Frame]:
    """Build frames, and mark those of the server's own code."""
    frames: list[Frame] = []
    packages: list[str | None] = []
    for file, function, line in places[-_RULES["frames"] :]:
        installed = _PACKAGE.match(file)
        in_app = not (installed or _RUNTIME_FILE.search(file) or _RUNTIME_FUNCTION.match(function or ""))
        packages.append(installed[2] if installed and not _FRAMEWORK.match(installed[2]) else None)
        file, function = installed[1] if installed else file, function or _RULES["anonymous"]
        length = _RULES["name_length"]
        frames.append({"file": file[-length:], "function": function[:length], "line": line, "in_app": in_app})
    if not any(frame["in_app"] for frame in frames):
        # A server that `uvx` or `npx` installed is itself a package: the first one that the SDK calls.
        own = next(filter(None, packages), "")
        for frame, package in zip(frames, packages, strict=True):
            frame["in_app"] = package == own
    return frames
