/** The cap on reports of one failure. Repeats beyond it are counted, and the count goes out with a later report. */

import { definition } from "./definition";
import type { FailureReport } from "./failures";
import { monotonic } from "./runtime";
import { findStatuses } from "./statuses";

const { failures: rules } = definition;

export const WINDOW_SECONDS = 60;

/** Sends a report, given how many repeats were skipped before it. */
export type SendReport = (skipped: number) => void;

interface Window {
  ends: number;
  reported: number;
  skipped: number;
  lastSkipped?: SendReport;
}

/** Ids, counts and times differ between repeats of one failure. A status, a code or a stack makes it another. */
export function fingerprint({ problem_key: key, description, failure_kind: kind, stack = [] }: FailureReport): string {
  const template = description.replace(/\w+/g, (word) => (/\d/.test(word) ? "0" : word));
  const frames = stack.filter((frame) => frame.in_app).map((frame) => [frame.file, frame.line]);
  return key ?? JSON.stringify([template, kind, ...findStatuses(description).values(), ...frames]);
}

export class RepeatCap {
  private readonly windows = new Map<string, Window>();

  /** Send the report, or else count it and return false. */
  admit(key: string, send: SendReport): boolean {
    const window = this.windows.get(key) ?? { ends: 0, reported: 0, skipped: 0 };
    this.windows.delete(key);
    this.windows.set(key, window);
    const [oldest] = this.windows;
    if (oldest && this.windows.size > rules.fingerprints) {
      this.windows.delete(oldest[0]);
      sendSkipped(oldest[1]);
    }
    if (monotonic() >= window.ends) Object.assign(window, { ends: monotonic() + WINDOW_SECONDS, reported: 0 });
    const { reported, skipped } = window;
    const isAdmitted = reported < rules.repeats_per_minute;
    Object.assign(
      window,
      isAdmitted ? { reported: reported + 1, ...NONE_SKIPPED } : { skipped: skipped + 1, lastSkipped: send },
    );
    if (isAdmitted) send(skipped);
    return isAdmitted;
  }

  /** Send the last skipped repeat of each failure whose minute is over, with the number of the others skipped. */
  sendOverdue(everything: boolean): void {
    for (const window of this.windows.values()) if (everything || monotonic() >= window.ends) sendSkipped(window);
  }
}

const NONE_SKIPPED = { skipped: 0, lastSkipped: undefined };

function sendSkipped(window: Window): void {
  const { lastSkipped, skipped } = window;
  Object.assign(window, NONE_SKIPPED);
  lastSkipped?.(skipped - 1);
}
