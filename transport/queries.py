from typing import TypeVar

from starlette.requests import Request

from domain.common.inputs import Input

InputT = TypeVar("InputT", bound=Input)


def read_query(request: Request, model: type[InputT]) -> InputT:
    return model.parse(query_fields(request))


def query_fields(request: Request) -> dict[str, object]:
    """Return the query string's parameters. A repeated parameter becomes a list.

    `not.NAME=VALUE` is short for `not={"NAME": "VALUE"}`, and each such parameter excludes its matches separately.
    """
    given = request.query_params
    fields: dict[str, object] = {
        name: values if len(values := given.getlist(name)) > 1 else values[0]
        for name in given
        if not name.startswith("not.")
    }
    exclusions = [{name.removeprefix("not."): value} for name, value in given.multi_items() if name.startswith("not.")]
    if exclusions:
        fields["not"] = [*exclusions, *given.getlist("not")]
    return fields
