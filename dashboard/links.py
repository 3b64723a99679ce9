"""Addresses of pages. A list's whole state is in its address."""

from urllib.parse import urlencode

from starlette.requests import Request

# `before` is a filter of reports, so the cursors go by other names.
PAGING = ("next", "previous", "page")


def link(path: str, /, **parameters: object) -> str:
    """Parameters that are None or empty are left out, and lists are joined with commas."""
    given = {name: ",".join(value) if isinstance(value, list | tuple) else value for name, value in parameters.items()}
    query = urlencode({name: value for name, value in given.items() if value not in (None, "")}, safe=",:")
    return f"{path}?{query}" if query else path


def view_parameters(request: Request) -> dict[str, str]:
    """The address's parameters, less its place in the list."""
    given = request.query_params
    return {name: ",".join(given.getlist(name)) for name in given if name not in PAGING and given[name]}


def amended(request: Request, path: str | None = None, /, **changes: object) -> str:
    """This page with other parameters, from the start of its list."""
    return link(path or request.url.path, **view_parameters(request) | changes)
