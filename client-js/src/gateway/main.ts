#!/usr/bin/env node
/** `backchannel-wrap`: run a stdio MCP server behind the gateway. */

import { parseArgs } from "node:util";

import { Channel } from "../channel";
import { definition, format } from "../definition";
import { errorText } from "../log";
import { flushAll } from "../outbox";
import { runServer, startServer } from "./child";

const USAGE = `Usage: backchannel-wrap [OPTIONS] -- COMMAND...

Run a stdio MCP server, and add the feedback channel to it. Set BACKCHANNEL_URL and BACKCHANNEL_KEY.

  --release RELEASE         Reported in place of the server's version.
  --environment NAME        Such as production. Defaults to BACKCHANNEL_ENVIRONMENT.
  --user-id ID              Whose calls these are. The server stores only a keyed hash.
  --field NAME=DESCRIPTION  A field of your own, for submit_feedback. May be repeated.
  --no-fields               Offer no field of your own. This is the default.
  --ask-first               Tell agents to ask before each report.
  --no-report-errors        Don't report failing tool calls.
  --include-arguments       Attach a failing call's arguments to its report.
  --ignore TEXT             Don't report a failure that contains this text. May be repeated.
  --count-calls             Send each call's tool, time, duration and outcome.`;

const OPTIONS = {
  release: { type: "string" },
  environment: { type: "string" },
  "user-id": { type: "string" },
  field: { type: "string", multiple: true },
  "no-fields": { type: "boolean" },
  "ask-first": { type: "boolean" },
  "report-errors": { type: "boolean" },
  "no-report-errors": { type: "boolean" },
  "include-arguments": { type: "boolean" },
  ignore: { type: "string", multiple: true },
  "count-calls": { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

const BAD_USAGE = 2;
const NOT_RUNNABLE = 126;
const NOT_FOUND = 127;

function fail(message: string, status: number): never {
  console.error(`backchannel-wrap: ${message}`);
  process.exit(status);
}

function readCommandLine(args: string[]): { channel: Channel; command: string; commandArgs: string[] } {
  // Options end where the command begins, with or without `--`.
  const { tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
  const start = tokens.find((token) => token.kind === "positional")?.index ?? args.length;
  const { values } = parseArgs({ args: args.slice(0, start), options: OPTIONS });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  const [command, ...commandArgs] = args.slice(start);
  if (!command) throw new Error(`the server's command is missing.\n${USAGE}`);
  const fields = values.field?.map((text) => text.split("=")).map(([name = "", ...rest]) => [name, rest.join("=")]);
  const options = {
    release: values.release,
    environment: values.environment,
    userId: values["user-id"],
    fields: Object.fromEntries(fields ?? []) as Record<string, string>,
    askFirst: values["ask-first"],
    reportErrors: !values["no-report-errors"],
    includeArguments: values["include-arguments"],
    ignore: values.ignore,
    countCalls: values["count-calls"],
  };
  return { channel: new Channel(options, args.slice(start).join(" ")), command, commandArgs };
}

async function main(): Promise<void> {
  const { channel, command, commandArgs } = readCommandLine(process.argv.slice(2));
  const child = await startServer(command, commandArgs).catch(async (error: unknown) => {
    const { code = "" } = error as NodeJS.ErrnoException;
    const { starting, not_runnable: template } = definition.failures;
    channel.recorder.serverFailed(starting, { text: format(template, { cause: code }), kind: "crash" }, {});
    await flushAll(definition.sender.exit_flush_seconds);
    const missing = code === "ENOENT";
    fail(`cannot run ${command}: ${missing ? "not found" : errorText(error)}.`, missing ? NOT_FOUND : NOT_RUNNABLE);
  });
  await runServer(child, channel);
}

main().catch((error: unknown) => fail(errorText(error), BAD_USAGE));
