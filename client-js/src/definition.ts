/** The wording, schemas and limits that the server and both clients share. */

import definition from "../../client/backchannel_client/definition.json";
import { asText } from "./json";

export { definition };

/** Fill in a template's `{name}` placeholders. */
export function format(template: string, values: Record<string, string | number>): string {
  return template.replace(/\{(\w+)\}/g, (placeholder, name: string) => {
    const value = values[name] ?? placeholder;
    return typeof value === "number" ? String(value).replace(/\B(?=(?:\d{3})+$)/g, ",") : value;
  });
}

export function isTrue(value: unknown): boolean {
  return value === true || definition.true_values.includes(asText(value)?.trim().toLowerCase() ?? "");
}

/** Return a pattern that matches exactly this text. */
export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
