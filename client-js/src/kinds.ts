/** Decides what kind of failure a call ended in. */

import { definition, escapePattern, format } from "./definition";
import { CALL_TOOL, type Failure, type Kind, type ToolCall } from "./outcomes";
import { findStatuses } from "./statuses";

const { kinds: rules, failures } = definition;
const INVALID_PARAMS = new RegExp(rules.invalid_params, "i");
const NO_SUCH_ITEM = new RegExp(rules.no_such_item, "i");
const TIME_OUT = new RegExp(rules.time_out, "i");
const SERVER_ERROR = new RegExp(rules.server_error, "i");
const HIDDEN_EXCEPTION = new RegExp(rules.hidden_exception);
const RUNTIME_ERROR = new RegExp(rules.runtime_error);

/** What masking and the schema say about an error. */
export interface Evidence {
  /** The error before and after masking. */
  text: string;
  masked: string;
  quotesArgument: boolean;
  fitsSchema: boolean;
}

/** Recognize an SDK's answer to a name that it doesn't have. A listing would miss tools that are hidden from it. */
export function isUnknownTool(name: string, text: string): boolean {
  return new RegExp(format(failures.unknown_tool.pattern, { tool: escapePattern(name) }), "i").test(text);
}

/** Recognize a crash from outside the process: by an SDK's stand-in for the message, or by the language's own. */
export function readsAsCrash(text: string): boolean {
  const [firstLine = ""] = text.slice(0, failures.error_length).split("\n", 1);
  return HIDDEN_EXCEPTION.test(text) || RUNTIME_ERROR.test(firstLine);
}

export function classify(call: ToolCall, failure: Failure, evidence: Evidence): Kind {
  const { text, masked, quotesArgument, fitsSchema } = evidence;
  const cause = failure.raised?.cause;
  if (failure.kind) return failure.kind;
  if (failure.code === rules.invalid_params_code || INVALID_PARAMS.test(text)) return "invalid_call";
  if (cause === "bug" || (!cause && (HIDDEN_EXCEPTION.test(text) || readsAsCrash(masked)))) return "crash";
  if (call.method !== CALL_TOOL) {
    // The SDKs name the resource or prompt in every error, so quoting it says nothing.
    if (failure.code === rules.no_such_resource_code || NO_SUCH_ITEM.test(text)) return "invalid_call";
  } else if ((quotesArgument || !fitsSchema) && !namesOutage(masked)) {
    return fitsSchema ? "rejected_input" : "invalid_call";
  }
  return cause === "library" ? "crash" : "error";
}

function namesOutage(masked: string): boolean {
  const text = masked.replace(/\{[^{}\s]*\}/g, "{}");
  const is5xx = [...findStatuses(text).values()].some((status) => /^5\d\d$/.test(status));
  return is5xx || TIME_OUT.test(text) || SERVER_ERROR.test(text);
}
