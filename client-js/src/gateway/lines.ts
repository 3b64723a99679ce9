/** Splits a stream into lines without decoding or changing them, which `node:readline` would do. */

import type { Readable, Writable } from "node:stream";

const NEWLINE = 0x0a;

/** Call `handle` with each line, until `source` ends or fails. Reading pauses while `destination` is full. */
export function forEachLine(source: Readable, destination: Writable, handle: (line: Buffer) => void): Promise<void> {
  let unfinished: Buffer[] = [];
  const finish = (last: Buffer) => {
    const line = unfinished.length ? Buffer.concat([...unfinished, last]) : last;
    unfinished = [];
    if (line.length) handle(line);
  };
  destination.on("drain", () => source.resume()).on("close", () => source.resume());
  source.on("data", (chunk: Buffer) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start) + 1); start = end) finish(chunk.subarray(start, end));
    if (start < chunk.length) unfinished.push(chunk.subarray(start));
    if (destination.writableNeedDrain) source.pause();
  });
  return new Promise((resolve) => {
    const ended = () => {
      finish(Buffer.alloc(0));
      resolve();
    };
    source.on("end", ended).on("error", ended).on("close", ended);
  });
}
