/** Sends the name, time, duration and outcome of each tool call, in batches. */

import { definition } from "./definition";
import { secondsOf, type ToolCall } from "./outcomes";
import { backgroundTimer, monotonic } from "./runtime";
import { Sender } from "./sender";

/** Has a spool and a connection of its own, so that calls neither displace reports nor delay them. */
export class CallSender extends Sender {
  protected override readonly route = "/api/calls";
  protected override readonly contents = "calls";
  protected override readonly filesPerRequest = 1;
  private batch: object[] = [];
  private batchTimer: NodeJS.Timeout | undefined;

  /** Queue a call that has just ended. The first call of a batch sets the timer that spools it. */
  count(call: ToolCall, outcome: string, origin: Record<string, string>): void {
    this.batchTimer ??= backgroundTimer(() => this.spoolBatch(), definition.calls.batch_seconds);
    this.batch.push({
      // Ids that start with the time are adjacent in the server's index.
      id: `${Date.now().toString(16)}-${crypto.randomUUID()}`,
      tool_name: call.name,
      started_at: new Date(Date.now() - (monotonic() - call.started) * 1000),
      duration_ms: Math.round(secondsOf(call) * 1e6) / 1000,
      outcome,
      ...origin,
    });
    if (this.batch.length >= definition.calls.batch_size) this.spoolBatch();
  }

  /** The sender of reports moves both kinds of file. */
  protected override findOtherKeys(): string[] {
    return [];
  }

  spoolBatch(): void {
    clearTimeout(this.batchTimer);
    this.batchTimer = undefined;
    if (this.batch.length) this.send(JSON.stringify({ calls: this.batch.splice(0) }));
  }

  override flush(deadline: number): Promise<boolean> {
    this.spoolBatch();
    return super.flush(deadline);
  }
}
