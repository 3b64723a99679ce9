/** An exception's type and frames, from the exception itself or from a stack trace in a text. */

import { definition } from "./definition";

const { stacks: rules } = definition;
const PACKAGE = new RegExp(rules.package);
const FRAMEWORK = new RegExp(rules.framework);
const RUNTIME_FILE = new RegExp(rules.runtime_file);
const RUNTIME_FUNCTION = new RegExp(rules.runtime_function);
/** The language throws these for a bug. By name, since an error may come from another realm. */
const BUGS = ["TypeError", "ReferenceError", "RangeError", "SyntaxError", "URIError", "AssertionError"];

export interface Frame {
  file: string;
  function: string;
  line: number;
  in_app: boolean;
}

export interface Raised {
  type: string;
  /** Innermost last. */
  frames: Frame[];
  /** Who threw it: the language, a library or the operating system, or the server's own code on purpose. */
  cause: "bug" | "library" | "deliberate";
  message: string;
}

type Format = (typeof rules.formats)[number];

/** Describe what a handler threw. Return undefined for a protocol error, which is the SDKs' way to fail on purpose. */
export function ofException(thrown: unknown): Raised | undefined {
  const { name, message, stack, code } = (thrown ?? {}) as Partial<Error> & { code?: unknown };
  if (typeof stack !== "string" || typeof message !== "string" || typeof name !== "string") return undefined;
  if (typeof code === "number" && name !== "DOMException" && !BUGS.includes(name)) return undefined;
  // The stack begins with the message, which may quote anything.
  const frames = parse(stack.slice(Math.max(0, stack.indexOf(message)) + message.length))?.frames ?? [];
  const type = name === "Error" ? (thrown as Error).constructor.name || name : name;
  const isOwn = frames.at(-1)?.in_app ?? false;
  return { type, frames, cause: BUGS.includes(name) ? "bug" : isOwn ? "deliberate" : "library", message };
}

/** Read the stack trace in a text. Of chained exceptions, take the last that passed through the server's code. */
export function parse(text: string): Raised | undefined {
  for (const format of rules.formats) {
    const found = exceptions(text, format);
    if (found.length) return found.findLast(({ frames }) => frames.some((frame) => frame.in_app)) ?? found.at(-1);
  }
  return undefined;
}

/** Return an exception for each run of frames. A line that names an exception ends a run. */
function exceptions(text: string, format: Format): Raised[] {
  const headings = (part: string) => [...part.matchAll(new RegExp(format.exception, "gm"))];
  const runs: { before: string; end: number; frames: RegExpExecArray[] }[] = [];
  for (const frame of text.matchAll(new RegExp(format.frame, "gm"))) {
    const [run, end] = [runs.at(-1), frame.index + frame[0].length];
    const before = text.slice(run?.end ?? 0, frame.index);
    if (run && !headings(before).length) Object.assign(run, { end }).frames.push(frame);
    else runs.push({ before, end, frames: [frame] });
  }
  return runs.map(({ before, end, frames }) => {
    const named = format.innermost_first ? headings(before).at(-1) : headings(text.slice(end).replace(/^.*/, ""))[0];
    const places = (format.innermost_first ? frames.toReversed() : frames).map((frame) => {
      const part = (name: string) => frame[format.groups.indexOf(name) + 1] ?? "";
      // A log may have wrapped a long path.
      return { file: part("file").replace(/ *\n */g, ""), function: part("function"), line: Number(part("line")) };
    });
    const type = named?.[1] ?? "";
    const cause = rules.deliberate_types.includes(type) ? "deliberate" : "bug";
    return { type, frames: marked(places), cause, message: named?.[2]?.trim() ?? "" };
  });
}

/** Build frames, and mark those of the server's own code. */
function marked(places: Omit<Frame, "in_app">[]): Frame[] {
  const frames = places.slice(-rules.frames).map((place) => {
    const [, file, name] = PACKAGE.exec(place.file) ?? [];
    const frame = {
      file: (file ?? place.file).slice(-rules.name_length),
      function: (place.function || rules.anonymous).slice(0, rules.name_length),
      line: place.line,
      in_app: !(file ?? (RUNTIME_FILE.test(place.file) || RUNTIME_FUNCTION.test(place.function))),
    };
    return { frame, package: name && !FRAMEWORK.test(name) ? name : undefined };
  });
  if (frames.some(({ frame }) => frame.in_app)) return frames.map(({ frame }) => frame);
  // A server that `npx` or `uvx` installed is itself a package: the first one that the SDK calls.
  const own = frames.find((one) => one.package)?.package ?? "";
  return frames.map((one) => ({ ...one.frame, in_app: one.package === own }));
}
