"""A Starlette route that only reads and answers JSON: the most that this stack can do in one process."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route


async def accept(request: Request) -> JSONResponse:
    return JSONResponse({"accepted": bool(await request.json())})


app = Starlette(routes=[Route("/", accept, methods=["POST"])])
