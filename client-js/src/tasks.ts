/** Follows the calls that a server answers with a task, whose outcome comes in a later message. */

import { definition } from "./definition";
import { asText, dig, isObject, type JsonObject } from "./json";
import { type Failure, failureOf, type ToolCall } from "./outcomes";
import { backgroundTimer, monotonic } from "./runtime";

const { failures: rules } = definition;

export const TASK_METHODS = ["tasks/get", "tasks/result", "tasks/cancel"];
export const TASK_NOTIFICATIONS = ["notifications/tasks/status", "notifications/tasks"];

export interface Task {
  call: ToolCall;
  onEnd(failure: Failure | undefined): void;
  onCancel(): void;
  /** What the task's status said, while a result may still say more. */
  failure?: Failure | undefined;
}

/** Return the task that a call's result stands for. Revision 2025-11-25 nests it, and later ones don't. */
export function taskIn(result: unknown): JsonObject | undefined {
  if (!isObject(result)) return undefined;
  const task = result.resultType === "task" ? result : result.task;
  return isObject(task) && typeof task.taskId === "string" ? task : undefined;
}

export class Tasks {
  readonly running = new Map<unknown, Task>();

  start(state: JsonObject, task: Task): void {
    this.running.set(state.taskId, task);
    if (this.running.size > rules.remembered_calls) this.running.delete(this.running.keys().next().value);
    this.observe("tasks/get", state, { result: state });
  }

  /** Read the answer to one of `TASK_METHODS`. A notification is read as an answer to `tasks/get`. */
  observe(method: string, params: unknown, response: JsonObject): void {
    const [id, state] = [dig(params, "taskId"), dig(response, "result")];
    const [task, status] = [this.running.get(id), dig(state, "status")];
    if (!task) return;
    const [isOver, wasOver] = [status === "completed" || status === "failed", task.call.ended !== undefined];
    if (method === "tasks/result") {
      this.end(id, failureOf(response));
    } else if (status === "cancelled" || (method === "tasks/cancel" && state !== undefined)) {
      if (!wasOver && this.running.delete(id)) task.onCancel();
    } else if (isOver && (dig(state, "result") ?? dig(state, "error"))) {
      this.end(id, failureOf(state));
    } else if (isOver && !wasOver) {
      // In revision 2025-11-25 the result is a further request, which a client need not make.
      task.call.ended = monotonic();
      if (status === "failed") task.failure = { text: asText(dig(state, "statusMessage")) || rules.task_failed };
      backgroundTimer(() => this.end(id), rules.task_result_seconds);
    }
  }

  /** End the finished tasks whose result nobody has asked for. */
  settle(): void {
    for (const [id, task] of this.running) if (task.call.ended !== undefined) this.end(id);
  }

  private end(id: unknown, failure?: Failure): void {
    const task = this.running.get(id);
    this.running.delete(id);
    task?.onEnd(failure ?? task.failure);
  }
}
