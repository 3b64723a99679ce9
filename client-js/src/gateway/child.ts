/** Runs the wrapped server as a child process, and forwards its pipes, signals and exit status. */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

import type { Channel } from "../channel";
import { definition, format } from "../definition";
import { parse, stringify } from "../json";
import { flushAll } from "../outbox";
import { Relay } from "../relay";
import { forEachLine } from "./lines";
import { guardAgainstOrphan } from "./watchdog";

type Child = ChildProcessByStdio<Writable, Readable, null>;

const { gateway, failures } = definition;

/** Start `command` with our stderr. Reject if it cannot be run. */
export async function startServer(command: string, args: string[]): Promise<Child> {
  // One of the server's tools may show its environment to the agent.
  const inherited = Object.entries(process.env).filter(([name]) => !gateway.secret_variables.includes(name));
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"], env: Object.fromEntries(inherited) });
  await once(child, "spawn");
  return child;
}

/** Relay until the server exits, then exit with its status or signal. Lines that we don't change pass byte for byte. */
export async function runServer(child: Child, channel: Channel): Promise<void> {
  const exited = once(child, "exit") as Promise<[number | null, NodeJS.Signals | null]>;
  const release = guardAgainstOrphan(child);
  const relay = new Relay(channel, (message) => Promise.resolve(void process.stdout.write(encode(message))));
  const stop = { requested: false };

  for (const signal of gateway.forwarded_signals as NodeJS.Signals[]) {
    if (!(signal in constants.signals)) continue;
    process.on(signal, () => {
      stop.requested ||= !signal.startsWith("SIGUSR");
      if (!child.kill(signal)) exitBySignal(signal);
    });
  }
  child.stdin.on("error", () => undefined);
  // If the client goes away, the server gets the broken pipe that it would get unwrapped.
  process.stdout.on("error", () => child.stdout.destroy());

  void forEachLine(process.stdin, child.stdin, (line) => {
    const message = decode(line);
    relay.fromClient({ message, toServer: (passed) => child.stdin.write(passed === message ? line : encode(passed)) });
  }).then(async () => {
    stop.requested = true;
    await relay.settled();
    child.stdin.end();
  });

  let delivered = 0;
  const outputEnded = forEachLine(child.stdout, process.stdout, (line) => {
    const message = relay.awaitsResponse ? decode(line) : undefined;
    const deliver = (outgoing: unknown) => {
      if (outgoing === message) process.stdout.write(line);
      else if (outgoing !== undefined) process.stdout.write(encodeOr(outgoing, line));
    };
    const outgoing = relay.fromServer(message);
    if (outgoing instanceof Promise) void outgoing.then(deliver);
    else deliver(outgoing);
    delivered += 1;
  }).then(() => true);

  const [status, signal] = await exited;
  release();
  // Wait while output is being delivered, but not for an orphaned process that holds the pipe open.
  for (let seen = -1; seen !== delivered || process.stdout.writableNeedDrain; ) {
    seen = delivered;
    if (await Promise.race([outputEnded, sleep(gateway.drain_idle_seconds * 1000, false)])) break;
  }
  const cause = signal
    ? format(failures.server_killed, { signal: constants.signals[signal] })
    : format(failures.server_exited, { status: String(status) });
  relay.close(stop.requested ? undefined : cause);
  await Promise.all([
    flushAll(definition.sender.exit_flush_seconds),
    new Promise((written) => process.stdout.write("", written)),
  ]);
  if (signal) exitBySignal(signal);
  process.exit(status);
}

function decode(line: Buffer): unknown {
  return parse(line.toString().replace(/^\uFEFF/, ""));
}

function encode(message: unknown): string {
  return `${stringify(message)}\n`;
}

/** Encode a changed message. One that is nested too deeply for that passes as it was. */
function encodeOr(message: unknown, original: Buffer): string | Buffer {
  try {
    return encode(message);
  } catch {
    return original;
  }
}

function exitBySignal(signal: NodeJS.Signals): never {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  process.exit(128 + constants.signals[signal]);
}
