/** Ends the wrapped server if the gateway is killed, which no code in the gateway itself can do. */

import { type ChildProcess, spawn } from "node:child_process";

import { definition } from "../definition";

// `read` returns when the gateway's end of the pipe closes. `kill -0` fails once the server has gone, which spares a
// later process that is given its id.
const SCRIPT = `
read -r _
kill "$1" || exit
for _ in $(seq "$2"); do
    sleep 1
    kill -0 "$1" || exit
done
kill -9 "$1"`;

/** Start the watchdog, and return the function that ends it. On Windows, Node's job object does this work. */
export function guardAgainstOrphan(child: ChildProcess): () => void {
  if (process.platform === "win32") return () => undefined;
  const grace = definition.gateway.orphan_grace_seconds;
  const args = ["-c", SCRIPT, "backchannel-watchdog", String(child.pid), String(grace)];
  const env = { PATH: process.env.PATH };
  const watchdog = spawn("/bin/sh", args, { stdio: ["pipe", "ignore", "ignore"], detached: true, env });
  // An image with no shell goes without.
  watchdog.on("error", () => undefined);
  return () => watchdog.kill("SIGKILL");
}
