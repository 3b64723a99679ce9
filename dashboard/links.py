"""Build page URLs. A list's filters, order and position are all in its query string."""

from urllib.parse import urlencode

from starlette.requests import Request

# The cursors are not called `after` and `before`, because `before` is a report filter.
PAGING = ("next", "previous", "page")


def link(path: str, /, **parameters: object) -> str:
    """Build a URL, omitting None and empty parameters and joining lists with commas."""
    given = {name: ",".join(value) if isinstance(value, list | tuple) else value for name, value in parameters.items()}
    query = urlencode({name: value for name, value in given.items() if value not in (None, "")}, safe=",:")
    return f"{path}?{query}" if query else path


def view_parameters(request: Request) -> dict[str, str]:
    """Return the request's query parameters, except those for pagination."""
    given = request.query_params
    return {name: ",".join(given.getlist(name)) for name in given if name not in PAGING and given[name]}


def link_with(request: Request, path: str | None = None, /, **changes: object) -> str:
    """Build the URL of the current list's first page, with some parameters changed."""
    return link(path or request.url.path, **view_parameters(request) | changes)
