/** The instructions, definitions, names and result shapes of our two tools. */

import { definition, format } from "./definition";
import { type JsonObject, stringify } from "./json";
import { warnings } from "./log";

export const SUBMIT = "submit_feedback";
export const DIAGNOSTICS = "get_diagnostics";

/** An owner's own arguments of `submit_feedback`: for each name, a description of some text, or a JSON Schema. */
export type Fields = Record<string, string | Record<string, unknown>>;

const { instructions, clash_prefix: CLASH_PREFIX } = definition;
const OUR_NAMES = new RegExp(`^(?:${CLASH_PREFIX})*(${SUBMIT}|${DIAGNOSTICS})$`);

/** Return the tool of ours that `name` could mean. The host may still have a tool of that name. */
export function candidate(name: unknown): string | undefined {
  return typeof name === "string" ? OUR_NAMES.exec(name)?.[1] : undefined;
}

/** Prefix our tool's name until it differs from all of the host's. */
export function listedName(tool: string, hostTools: ReadonlyMap<string, unknown>): string {
  let listed = tool;
  while (hostTools.has(listed)) listed = CLASH_PREFIX + listed;
  if (listed !== tool) warnings.warn(tool, `The server has its own ${tool}, so Backchannel's is listed as ${listed}.`);
  return listed;
}

/** Put our paragraph after the host's, or before it if a client's cut would otherwise reach ours. */
export function extendInstructions(hostInstructions: unknown, askFirst: boolean): string {
  // The instructions are sent before the host's tools are known, so they mention both possible names.
  const ours = withConsent(format(instructions.text, { tool: instructions.either_name }), askFirst);
  if (typeof hostInstructions !== "string" || !hostInstructions) return ours;
  const appended = hostInstructions + instructions.separator + ours;
  return appended.length <= instructions.client_cut ? appended : ours + instructions.separator + hostInstructions;
}

export function definitions(fields: Fields, askFirst: boolean): (JsonObject & { name: string })[] {
  const submit = definition.tools[SUBMIT];
  const inputSchema = { ...submit.inputSchema, properties: withOwnFields(fields) };
  return [
    { name: SUBMIT, ...submit, description: withConsent(submit.description, askFirst), inputSchema },
    { name: DIAGNOSTICS, ...definition.tools[DIAGNOSTICS] },
  ];
}

function withOwnFields(fields: Fields): JsonObject {
  const properties = new Map<string, unknown>(Object.entries(definition.tools[SUBMIT].inputSchema.properties));
  for (const name of definition.fields.offered_on_request) properties.delete(name);
  for (const [name, declared] of Object.entries(fields)) {
    if (properties.has(name) || name === "context") {
      throw new TypeError(`The field '${name}' is already part of ${SUBMIT}; choose another name.`);
    }
    if (!new RegExp(definition.fields.own_name_pattern).test(name)) {
      throw new TypeError(`The field name '${name}' must be 1 to 64 letters, digits, '_', '-' or '.'.`);
    }
    properties.set(name, { type: "string", ...(typeof declared === "string" ? { description: declared } : declared) });
  }
  return Object.fromEntries(properties);
}

function withConsent(text: string, askFirst: boolean): string {
  return askFirst ? `${text} ${instructions.ask_first}` : text;
}

export function success(content: JsonObject): JsonObject {
  return { content: [{ type: "text", text: stringify(content) }], structuredContent: content, isError: false };
}

export function failure(text: string): JsonObject {
  return { content: [{ type: "text", text }], isError: true };
}
