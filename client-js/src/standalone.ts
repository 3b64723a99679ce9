/** Reporting from code that is not an MCP server. */

import type { Destination } from "./channel";
import { definition } from "./definition";
import { errorText, warnings } from "./log";
import { flushAll, outboxFor } from "./outbox";
import * as reports from "./reports";
import { setting } from "./runtime";
import { Service } from "./service";
import { processSession } from "./sessions";

/** The fields of `POST /api/feedback`, in camelCase or snake_case. Other names go into `context`. */
export type ReportFields = Destination & Record<string, unknown>;

/**
 * Queue a report and return at once. It is safe in a `catch` block: a report that cannot be queued is logged, and the
 * result is false.
 */
export function report(category: string, description: string | Error, fields: ReportFields = {}): boolean {
  try {
    const { url, key, spoolDir, ...rest } = fields;
    const given = Object.fromEntries(Object.entries(rest).filter(([, value]) => value != null));
    const defaults = { session_id: processSession(), environment: setting("BACKCHANNEL_ENVIRONMENT") || undefined };
    const draft = { ...defaults, ...reports.normalize({ category, description, ...given }) };
    return outboxFor(new Service(url, key), spoolDir).reports.send(reports.encode(reports.complete(draft)));
  } catch (error) {
    const message = `Backchannel dropped a report (${errorText(error)}).`;
    warnings.warn(message, message);
    return false;
  }
}

/** Wait up to `timeout` seconds for the queued reports and calls to be sent. The result is false if reports remain. */
export function flush(timeout: number = definition.sender.flush_seconds): Promise<boolean> {
  // An earlier process may have left reports behind.
  const service = new Service();
  if (service.hasKey) outboxFor(service);
  return flushAll(timeout);
}
