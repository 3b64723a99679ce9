/** Warnings go to the host's stderr, so each appears once. */

const MAX_TOPICS = 100;

export class WarnOnce {
  private readonly warned = new Set<string>();

  warn(topic: string, message: string): void {
    if (!this.warned.has(topic) && this.warned.size < MAX_TOPICS) {
      this.warned.add(topic);
      console.warn(message);
    }
  }

  /** Allow another warning about `topic`. */
  reset(topic: string): void {
    this.warned.delete(topic);
  }
}

/** The process's warnings. A stateless host has a new server for each request, so no server can own them. */
export const warnings = new WarnOnce();

/** Keep a fault of ours from failing the host's call. */
export function guarded<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    warnings.warn("failure", `Backchannel could not record a tool call (${errorText(error)}).`);
    return undefined;
  }
}

export function errorText(error: unknown): string {
  // A failed connection to a name with several addresses has a code and an empty message.
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}
