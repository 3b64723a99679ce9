/** The queue of unsent request bodies: one file each, in a folder that processes may share. */

import { definition } from "./definition";
import { digest, type Folder } from "./folders";
import { byteLength } from "./json";
import { errorText, WarnOnce } from "./log";
import { monotonic, uniqueMicroseconds } from "./runtime";

export interface Capacity {
  files: number;
  bytes: number;
}

const SUFFIX = ".json";
/** Where a key's folder has its reports, and its calls. */
const PARTS = [".", definition.calls.spool.folder];

/**
 * A queue of files named `TIME-RANDOM-SIZE.json`. It falls back on memory while there is no disk to write to.
 *
 * Node has no file locks, so two processes may send the same file. The server stores it once.
 */
export class Spool {
  private readonly memory = new Map<string, string>();
  private readonly undeletable = new Set<string>();
  private readonly warnings = new WarnOnce();
  private readonly rejectionMarker: string;
  private used: Capacity = { files: 0, bytes: 0 };
  private recountAt = 0;

  /** `program` identifies the files' owner if the key changes. */
  constructor(
    readonly folder: Folder | undefined,
    private readonly capacity: Capacity,
    program: string,
  ) {
    this.rejectionMarker = `rejected-${digest(program)}`;
  }

  get place(): string {
    return this.folder?.path ?? "memory";
  }

  /** Store a body, if it fits into this share of the capacity. */
  add(body: string, share = 1): boolean {
    const time = `${uniqueMicroseconds()}000`.padStart(20, "0");
    const name = `${time}-${crypto.randomUUID().replaceAll("-", "")}-${byteLength(body)}${SUFFIX}`;
    if (monotonic() >= this.recountAt) {
      this.used = usage(this.names());
      this.recountAt = monotonic() + definition.spool.recount_seconds;
    }
    const used = { files: this.used.files + 1, bytes: this.used.bytes + sizeOf(name) };
    const kept = this.fits(used, share) && this.store(name, body, share);
    if (kept) this.used = used;
    else this.warnings.warn("full", `Backchannel's spool ${this.place} is full; what is new is dropped.`);
    return kept;
  }

  /** List what is waiting, oldest first. */
  names(): string[] {
    const names = [...this.memory.keys(), ...(this.folder?.list(SUFFIX) ?? [])];
    if (!names.length) this.warnings.reset("full");
    return names.filter((name) => !this.undeletable.has(name)).sort();
  }

  /** Return a body, or undefined if another process has sent it. */
  read(name: string): string | undefined {
    return this.memory.get(name) ?? this.folder?.read(name);
  }

  remove(name: string): void {
    if (!this.memory.delete(name) && !this.folder?.remove(name)) this.undeletable.add(name);
    this.used = { files: this.used.files - 1, bytes: this.used.bytes - sizeOf(name) };
  }

  /** Record that the key was rejected, so that the same program may send these files with its next key. */
  markRejected(): void {
    this.folder?.touch(this.rejectionMarker);
  }

  markAccepted(): void {
    if (this.wasRejected) this.folder?.remove(this.rejectionMarker);
  }

  get wasRejected(): boolean {
    return this.folder?.has(this.rejectionMarker) ?? false;
  }

  /** Move in the files that this program spooled for the same server under a rejected key. */
  adoptRejected(): void {
    const { folder } = this;
    if (!folder) return;
    const parent = folder.at("..");
    for (const sibling of parent.list().map((name) => parent.at(name))) {
      if (sibling.path !== folder.path && sibling.has(this.rejectionMarker)) {
        for (const name of sibling.list(SUFFIX)) sibling.moveTo(folder, name);
        sibling.remove(this.rejectionMarker);
      }
    }
  }

  /** List the digests of the other keys under which reports or calls wait for the same server. */
  otherKeys(): string[] {
    const parent = this.folder?.at("..");
    const waits = (other: Folder) => PARTS.some((part) => other.at(part).list(SUFFIX).length);
    return (
      parent
        ?.list()
        .filter(
          (name) => /^[0-9a-f]{16}$/.test(name) && parent.at(name).path !== this.place && waits(parent.at(name)),
        ) ?? []
    );
  }

  /** Move in the reports and calls that wait under another key of the same project. */
  adopt(keyDigest: string): void {
    const { folder } = this;
    if (!folder) return;
    for (const part of PARTS) {
      const source = folder.at("..").at(keyDigest).at(part);
      for (const name of source.list(SUFFIX)) source.moveTo(folder.at(part), name);
    }
  }

  private store(name: string, body: string, share: number): boolean {
    try {
      this.folder?.write(name, body);
      if (this.folder) return true;
    } catch (error) {
      this.warnings.warn(
        "disk",
        `Backchannel cannot write to ${this.place} (${errorText(error)}), so unsent reports will not outlive this ` +
          "process. Set BACKCHANNEL_SPOOL_DIR to a writable folder.",
      );
    }
    const fits = this.fits(usage([...this.memory.keys(), name]), share * definition.spool.memory_share);
    if (fits) this.memory.set(name, body);
    return fits;
  }

  private fits(used: Capacity, share: number): boolean {
    return used.files <= this.capacity.files * share && used.bytes <= this.capacity.bytes * share;
  }
}

function usage(names: string[]): Capacity {
  return { files: names.length, bytes: names.reduce((total, name) => total + sizeOf(name), 0) };
}

export function sizeOf(name: string): number {
  return Number(/-(\d+)\.json$/.exec(name)?.[1] ?? 0);
}
