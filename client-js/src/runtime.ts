/** The parts of Node that other runtimes may lack. They are loaded without imports, which a bundler would follow. */

export const nodeProcess = (globalThis as { process?: Partial<NodeJS.Process> }).process;

export const fs = nodeProcess?.getBuiltinModule?.("node:fs");
export const nodeCrypto = nodeProcess?.getBuiltinModule?.("node:crypto");

export function setting(name: string): string {
  return nodeProcess?.env?.[name]?.trim() ?? "";
}

/** Start a timer that does not keep the process alive. */
export function backgroundTimer(callback: () => void, seconds: number): NodeJS.Timeout {
  const timer = setTimeout(callback, seconds * 1000);
  // Outside Node, a timer is a number.
  (timer as Partial<NodeJS.Timeout>).unref?.();
  return timer;
}

/** Return seconds on a monotonic clock. */
export function monotonic(): number {
  return performance.now() / 1000;
}

let lastMicroseconds = 0;

/** Return microseconds since the epoch, always increasing, so that reports of one millisecond keep their order. */
export function uniqueMicroseconds(): number {
  const now = Date.now() * 1000;
  lastMicroseconds = now <= lastMicroseconds && lastMicroseconds - now < 1000 ? lastMicroseconds + 1 : now;
  return lastMicroseconds;
}
