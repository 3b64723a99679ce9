/** The host's tools, gathered from the pages of `tools/list`. */

import { dig } from "./json";

/** Takes pages in order, from the first to the one with no cursor, or with an empty one. */
export class Listing {
  /** Each tool's input schema, by its name. */
  readonly schemas = new Map<string, unknown>();
  cursor: unknown;
  isComplete = false;
  private lastNames = "";

  add(page: unknown): void {
    for (const [name, schema] of schemasIn(page)) this.schemas.set(name, schema);
    [this.lastNames, this.cursor] = [namesIn(page), dig(page, "nextCursor")];
    this.isComplete = !this.cursor;
  }

  /**
   * Whether our tools belong on this page, which has no cursor or an empty one. An empty cursor means "no more" to some
   * clients and is followed by others. Our tools go on the page that has one, and not again on the pages after it.
   */
  takesOurTools(page: unknown): boolean {
    return this.cursor !== "" || namesIn(page) === this.lastNames;
  }
}

function schemasIn(page: unknown): [string, unknown][] {
  const tools = dig(page, "tools");
  return (Array.isArray(tools) ? tools : []).flatMap((tool) => {
    const name = dig(tool, "name");
    return typeof name === "string" ? [[name, dig(tool, "inputSchema")] as [string, unknown]] : [];
  });
}

function namesIn(page: unknown): string {
  return JSON.stringify(
    schemasIn(page)
      .map(([name]) => name)
      .sort(),
  );
}
