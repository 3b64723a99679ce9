"""A stdio server with no SDK, which lists one tool a page. Its arguments are its tools' names."""

import json
import os
import sys
import traceback

TOOLS = sys.argv[1:]


def answer(request, **members):
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **members}), flush=True)


def text(words, failed=False):
    return {"content": [{"type": "text", "text": words}], "isError": failed}


def look_up():
    return {}["another user's value"]


for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        server = {"name": "plain", "version": "3.1"}
        capabilities = {"tools": {}} if TOOLS else {"prompts": {}}
        answer(request, result={"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": server})
    elif method == "tools/list" and TOOLS:
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(TOOLS) else {}
        answer(request, result={"tools": [{"name": TOOLS[page], "inputSchema": {"type": "object"}}], **more})
    elif method == "notifications/cancelled":
        answer({"id": params["requestId"]}, error={"code": 0, "message": "Request cancelled"})
    elif method.startswith("tasks/"):
        answer(request, **params["_meta"]["answer"])
    elif method == "tools/call":
        match params["name"]:
            case "crash":
                os._exit(9)
            case "raise":
                look_up()
            case "log":
                try:
                    look_up()
                except KeyError:
                    traceback.print_exc()
                answer(request, result=text("Error executing tool log", failed=True))
            case "start":
                answer(request, result=params["_meta"]["answer"])
            case "hang":
                pass
            case "refuse":
                answer(request, error={"code": params["arguments"]["code"], "message": "no"})
            case "ask":
                # A request of the server's own, which happens to have the same id.
                answer(request, method="ping")
                answer(request, result=text("asked in vain", failed=True))
            case name:
                answer(request, result=text(f"the server's own {name}"))
    elif "id" in request:
        answer(request, error={"code": -32601, "message": "Method not found"})
