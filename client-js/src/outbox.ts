/** What a process's servers share. A stateless host makes a new server for each request. */

import { CallSender } from "./counting";
import { definition } from "./definition";
import { spoolFolder } from "./folders";
import { abortRequests } from "./http";
import { CallMemory } from "./recorder";
import { monotonic, nodeProcess, setting } from "./runtime";
import { Sender } from "./sender";
import type { Service } from "./service";
import { Spool } from "./spool";

/** The senders for one address, key and spool. */
export class Outbox {
  readonly reports: Sender;
  readonly memory = new CallMemory();
  calls: CallSender | undefined;
  /** For a stateless server whose client hung up, and which can therefore no longer be asked. */
  lastServerVersion: unknown;

  constructor(
    readonly service: Service,
    spoolDir: string,
    private readonly program: string,
  ) {
    const spool = new Spool(spoolFolder(service, spoolDir), definition.spool, program);
    if (service.hasKey) spool.adoptRejected();
    this.reports = new Sender(service, spool);
  }

  startCounting(): CallSender {
    const bounds = definition.calls.spool;
    const folder = this.reports.spool.folder?.at(bounds.folder);
    return (this.calls ??= new CallSender(this.service, new Spool(folder, bounds, this.program)));
  }
}

const outboxes = new Map<string, Outbox>();

/** Return this process's outbox. `program` identifies the reports' owner if the key changes. */
export function outboxFor(service: Service, spoolDir?: string, program?: string): Outbox {
  const root = spoolDir || setting("BACKCHANNEL_SPOOL_DIR");
  const identity = JSON.stringify([service.url, service.key, root]);
  let outbox = outboxes.get(identity);
  if (!outbox) {
    if (!outboxes.size) flushAtExit();
    outbox = new Outbox(service, root, program ?? nodeProcess?.argv?.[1] ?? nodeProcess?.execPath ?? "");
    outboxes.set(identity, outbox);
  }
  return outbox;
}

/** Send reports and calls for up to `seconds`. Return false if reports remain. */
export async function flushAll(seconds: number): Promise<boolean> {
  const deadline = monotonic() + seconds;
  for (const { memory } of outboxes.values()) memory.settle();
  const flushed = [...outboxes.values()].map(({ reports, calls }) =>
    Promise.all([reports.flush(deadline), calls?.flush(deadline)]),
  );
  return (await Promise.all(flushed)).every(([reportsSent]) => reportsSent);
}

function flushAtExit(): void {
  // Only once, since Node emits this again after any work that a listener starts.
  nodeProcess?.once?.("beforeExit", () => void flushAll(definition.sender.exit_flush_seconds).then(abortRequests));
  // `process.exit` leaves time for the disk alone.
  nodeProcess?.once?.("exit", () => {
    for (const { memory, calls } of outboxes.values()) {
      memory.settle();
      calls?.spoolBatch();
    }
  });
}
