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
import type { Failure } from "../outcomes";
import { Relay } from "../relay";
import { monotonic } from "../runtime";
import type { Raised } from "../stacks";
import { forEachLine } from "./lines";
import { StderrTail } from "./stderr";
import { guardAgainstOrphan } from "./watchdog";

type Child = ChildProcessByStdio<Writable, Readable, Readable>;

interface Ending {
  cause: string;
  isFailure: boolean;
  wasStopped: boolean;
}

const { gateway, failures } = definition;

/** Start `command`. Reject if it cannot be run. */
export async function startServer(command: string, args: string[]): Promise<Child> {
  // One of the server's tools may show its environment to the agent.
  const inherited = Object.entries(process.env).filter(([name]) => !gateway.secret_variables.includes(name));
  const child = spawn(command, args, { env: Object.fromEntries(inherited) });
  await once(child, "spawn");
  return child;
}

/** Relay until the server exits, then exit with its status or signal. Lines that we don't change pass byte for byte. */
export async function runServer(child: Child, channel: Channel): Promise<void> {
  const exited = once(child, "exit") as Promise<[number | null, NodeJS.Signals | null]>;
  const release = guardAgainstOrphan(child);
  const stderr = new StderrTail(child.stderr);
  const relay = new Relay(channel, (message) => Promise.resolve(void process.stdout.write(encode(message))), {
    // The server logs an exception before it answers, but on another pipe.
    loggedException: (call) => sleep(gateway.stderr_wait_seconds * 1000).then(() => stderr.exception(call.started)),
  });
  const stop = { signalled: false, inputEnded: false };

  for (const signal of gateway.forwarded_signals as NodeJS.Signals[]) {
    if (!(signal in constants.signals)) continue;
    process.on(signal, () => {
      stop.signalled ||= !signal.startsWith("SIGUSR");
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
    stop.inputEnded = true;
    await relay.settled();
    child.stdin.end();
  });

  let delivered = 0;
  const outputEnded = forEachLine(child.stdout, process.stdout, (line) => {
    const message = relay.awaitsMessages ? decode(line) : undefined;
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
  const ending = { isFailure: status !== 0 && !stop.signalled, wasStopped: stop.signalled || stop.inputEnded };
  release();
  // Wait while output is being delivered, but not for an orphaned process that holds the pipe open.
  for (let seen = -1; seen !== delivered || process.stdout.writableNeedDrain;) {
    seen = delivered;
    if (await Promise.race([outputEnded, sleep(gateway.drain_idle_seconds * 1000, false)])) break;
  }
  const cause = signal
    ? format(failures.server_killed, { signal: constants.signals[signal] })
    : format(failures.server_exited, { status: String(status) });
  await Promise.race([stderr.ended, sleep(gateway.drain_idle_seconds * 1000)]);
  recordEnd(channel, relay, stderr, { cause, ...ending });
  await relay.settled();
  // The answers that were being held are written first.
  await sleep(0);
  await Promise.all([
    flushAll(definition.sender.exit_flush_seconds),
    ...[process.stdout, process.stderr].map((stream) => new Promise((written) => stream.write("", written))),
  ]);
  if (signal) exitBySignal(signal);
  process.exit(status);
}

/** Record what the server's end means. `wasStopped` says that the client closed its input or sent a signal. */
function recordEnd(channel: Channel, relay: Relay, stderr: StderrTail, ending: Ending): void {
  const [{ cause, isFailure, wasStopped }, { unanswered }] = [ending, relay];
  const crash = (text: string, raised: Raised | undefined): Failure => ({ text, raised, kind: "crash" });
  if (!relay.hasAnswered && !unanswered.calls && (isFailure || (unanswered.any && !wasStopped))) {
    // Before any call, the exception's message can't hold an argument.
    const raised = stderr.exception();
    const text = raised?.message ? `${raised.message} (${cause})` : cause;
    channel.recorder.serverFailed(failures.starting, crash(text, raised), relay.origin());
  } else if (isFailure && !wasStopped && !unanswered.calls) {
    const raised = stderr.exception(monotonic() - gateway.last_words_seconds);
    channel.recorder.serverFailed(failures.running, crash(cause, raised), relay.origin());
  }
  relay.close(wasStopped ? undefined : (call) => crash(cause, stderr.exception(call.started)));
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
