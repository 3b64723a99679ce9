/** The tools' behaviour, on plain MCP objects. */

import { definition, isTrue } from "./definition";
import { isObject, type JsonObject } from "./json";
import { errorText } from "./log";
import { type Outbox, outboxFor } from "./outbox";
import { Recorder, type RecorderOptions } from "./recorder";
import * as reports from "./reports";
import { setting } from "./runtime";
import { Service } from "./service";
import type { Origin } from "./sessions";
import { Stamper, type StamperOptions } from "./stamper";
import * as tools from "./tools";

export interface Destination {
  /** The Backchannel server. Defaults to `BACKCHANNEL_URL`. */
  url?: string | undefined;
  /** A key with the `submit` scope. Defaults to `BACKCHANNEL_KEY`. */
  key?: string | undefined;
  /** Where reports wait. Defaults to `BACKCHANNEL_SPOOL_DIR`, then to the user's state folder. */
  spoolDir?: string | undefined;
}

export interface Options extends Destination, StamperOptions, RecorderOptions {
  /**
   * Your own arguments of `submit_feedback`: for each name, a description or a JSON Schema. Their values land in the
   * report's `context`.
   */
  fields?: tools.Fields | undefined;
  /** Tell agents to ask their user before each report. Defaults to `BACKCHANNEL_ASK_FIRST`. */
  askFirst?: boolean | undefined;
}

const { results } = definition;

export class Channel {
  readonly recorder: Recorder;
  private readonly askFirst: boolean;
  private readonly ownTools: ReturnType<typeof tools.definitions>;
  private readonly outbox: Outbox;
  private readonly stamper: Stamper;

  constructor(
    private readonly options: Options,
    program?: string,
  ) {
    this.askFirst = options.askFirst ?? isTrue(setting("BACKCHANNEL_ASK_FIRST"));
    this.ownTools = tools.definitions(options.fields ?? {}, this.askFirst);
    this.outbox = outboxFor(new Service(options.url, options.key), options.spoolDir, program);
    this.stamper = new Stamper(this.outbox, options);
    this.recorder = new Recorder(this.stamper, this.outbox.memory, options);
  }

  instructions(hostInstructions: unknown): string {
    return tools.extendInstructions(hostInstructions, this.askFirst);
  }

  /** Return our tools' definitions, renamed where they clash with the host's. */
  definitions(hostTools: ReadonlyMap<string, unknown>): JsonObject[] {
    return this.ownTools.map((tool) => ({ ...tool, name: tools.listedName(tool.name, hostTools) }));
  }

  /** Spool an agent's report, and return the result of `submit_feedback`. */
  submit(given: unknown, origin: Origin): JsonObject {
    try {
      const report = reports.fromAgent(given, Object.keys(this.options.fields ?? {}));
      this.recorder.addLastCall(report, origin);
      if (!this.stamper.send(this.stamper.stamped(report, origin)))
        return tools.failure(definition.refusals.spool_full);
      return tools.success(this.outbox.reports.keyRejected ? results.key_rejected : results.accepted);
    } catch (error) {
      return tools.failure(errorText(error));
    }
  }

  /** Return the result of `get_diagnostics`. */
  async diagnose(given: unknown): Promise<JsonObject> {
    const { service, reports: sender } = this.outbox;
    const wanted = Object.entries(isObject(given) ? given : {}).some(
      ([name, value]) => reports.squash(name) === "includefeedback" && isTrue(value),
    );
    const response = await service.diagnostics(wanted);
    const answered = response.status === 200 && "version" in response.body;
    if (!answered) sender.recordFailure(response);
    const diagnostics = answered ? response.body : results.diagnostics_unavailable;
    return tools.success({ ...diagnostics, unsent_reports: sender.spool.names().length });
  }

  get hasRelease(): boolean {
    return Boolean(this.options.release);
  }
}
