"""Follow the calls that a server answers with a task, whose outcome comes in a later message."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from backchannel_client import outcomes
from backchannel_client.definition import DEFINITION
from backchannel_client.jsontext import dig
from backchannel_client.outcomes import Failure

_RULES = DEFINITION["failures"]

TASK_METHODS = ("tasks/get", "tasks/result", "tasks/cancel")
TASK_NOTIFICATIONS = ("notifications/tasks/status", "notifications/tasks")
RESULT_WAIT_SECONDS: float = _RULES["task_result_seconds"]


def task_in(result: Any) -> Any:
    """Return the task that a call's result stands for. Revision 2025-11-25 nests it, and later ones don't."""
    if not isinstance(result, dict):
        return None
    task = result if result.get("resultType") == "task" else result.get("task")
    return task if isinstance(task, dict) and isinstance(task.get("taskId"), str) else None


@dataclass
class Task:
    call: outcomes.ToolCall
    on_end: Callable[[Failure | None], None]
    on_cancel: Callable[[], None]
    # What the task's status said, and until when a result may still say more.
    failure: Failure | None = None
    due: float | None = None


class Tasks:
    def __init__(self, check_after: Callable[[float], None]) -> None:
        """`check_after` is asked to have `settle` called in so many seconds."""
        self._check_after = check_after
        self._lock = threading.Lock()
        self.running: dict[str, Task] = {}

    def start(self, state: Mapping[str, Any], task: Task) -> None:
        with self._lock:
            self.running[state["taskId"]] = task
            if len(self.running) > _RULES["remembered_calls"]:
                del self.running[next(iter(self.running))]
        self.observe("tasks/get", state, {"result": state})

    def observe(self, method: str, params: Any, response: Mapping[str, Any]) -> None:
        """Read the answer to one of `TASK_METHODS`. A notification is read as an answer to `tasks/get`."""
        task_id, state = dig(params, "taskId"), response.get("result")
        if not isinstance(task_id, str) or (task := self.running.get(task_id)) is None:
            return
        status = dig(state, "status")
        if method == "tasks/result":
            self._end(task_id, outcomes.of_response(response))
        elif status == "cancelled" or (method == "tasks/cancel" and state is not None):
            if task.due is None and self.running.pop(task_id, None) is task:
                task.on_cancel()
        elif status in ("completed", "failed") and (dig(state, "result") or dig(state, "error")):
            self._end(task_id, outcomes.of_response(state))  # type: ignore[arg-type]
        elif status in ("completed", "failed") and task.due is None:
            # In revision 2025-11-25 the result is a further request, which a client need not make.
            task.call.end()
            text = str(dig(state, "statusMessage") or _RULES["task_failed"])
            task.failure, task.due = (
                Failure(text) if status == "failed" else None,
                time.monotonic() + RESULT_WAIT_SECONDS,
            )
            self._check_after(RESULT_WAIT_SECONDS)

    def settle(self, *, everything: bool = False) -> None:
        """End the finished tasks whose result nobody has asked for."""
        for task_id, task in self.running.copy().items():
            if task.due is not None and (everything or task.due <= time.monotonic()):
                self._end(task_id, None)

    def _end(self, task_id: str, failure: Failure | None) -> None:
        if task := self.running.pop(task_id, None):
            task.on_end(failure or task.failure)
