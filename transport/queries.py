from typing import TypeVar

from starlette.requests import Request

from domain.common.inputs import Input

InputT = TypeVar("InputT", bound=Input)


def read_query(request: Request, model: type[InputT]) -> InputT:
    """Parse the query string into `model`. A repeated parameter becomes a list."""
    given = request.query_params
    return model.parse({name: values if len(values := given.getlist(name)) > 1 else values[0] for name in given})
