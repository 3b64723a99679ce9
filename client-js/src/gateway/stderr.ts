/** Passes on the wrapped server's stderr, and keeps its end, since that is where a crash leaves its stack trace. */

import type { Readable } from "node:stream";
import { stripVTControlCharacters } from "node:util";

import { definition } from "../definition";
import { monotonic } from "../runtime";
import { parse, type Raised } from "../stacks";

export class StderrTail {
  readonly ended: Promise<void>;
  private readonly chunks: { at: number; bytes: Buffer }[] = [];

  constructor(source: Readable) {
    let size = 0;
    // If nobody reads our stderr any more, the server's must still be drained.
    process.stderr.on("error", () => source.resume());
    source.pipe(process.stderr);
    source.on("data", (bytes: Buffer) => {
      this.chunks.push({ at: monotonic(), bytes });
      size += bytes.length;
      while (size - (this.chunks[0]?.bytes.length ?? 0) >= definition.gateway.stderr_bytes) {
        size -= this.chunks.shift()?.bytes.length ?? 0;
      }
    });
    this.ended = new Promise((resolve) => source.on("close", resolve));
  }

  /** Return the last exception that the server has logged since this time of `monotonic`. */
  exception(since = 0): Raised | undefined {
    const recent = this.chunks.filter(({ at }) => at >= since).map(({ bytes }) => bytes);
    const raised = parse(stripVTControlCharacters(Buffer.concat(recent).toString()));
    return raised && { ...raised, cause: "bug" };
  }
}
