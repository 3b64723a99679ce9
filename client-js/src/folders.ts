/** The spool's folders, which are laid out as the Python client's are, so that either can send what the other left. */

import { definition } from "./definition";
import { fs, nodeCrypto, nodeProcess, setting } from "./runtime";
import type { Service } from "./service";

const nodePath = nodeProcess?.getBuiltinModule?.("node:path");

/** Return the user's home folder, or "" if there is none. */
export function homeFolder(): string {
  return quietly(() => nodeProcess?.getBuiltinModule?.("node:os").homedir()) ?? "";
}

/** Return the folder for this address and key, so that no report goes to another server or project. */
export function spoolFolder(service: Service, root: string): Folder | undefined {
  if (!fs || !nodePath || !nodeCrypto) return undefined;
  const chosen = root || nodePath.join(stateFolder(), "backchannel", "spool");
  const expanded = chosen.replace(/^~(?=$|[/\\])/, homeFolder);
  return new Folder(fs, nodePath, nodePath.resolve(expanded, digest(service.url), digest(service.key)));
}

function stateFolder(): string {
  if (nodeProcess?.platform === "win32") return setting("LOCALAPPDATA") || "~/AppData/Local";
  if (nodeProcess?.platform === "darwin") return "~/Library/Application Support";
  return setting("XDG_STATE_HOME") || "~/.local/state";
}

export function digest(text: string): string {
  return nodeCrypto?.createHash("sha256").update(text).digest("hex").slice(0, 16) ?? "";
}

/** A folder of files that only their owner can read. Other processes may change it at any time. */
export class Folder {
  constructor(
    private readonly files: NonNullable<typeof fs>,
    private readonly paths: NonNullable<typeof nodePath>,
    readonly path: string,
  ) {}

  at(relative: string): Folder {
    return new Folder(this.files, this.paths, this.file(relative));
  }

  list(suffix = ""): string[] {
    return quietly(() => this.files.readdirSync(this.path).filter((name) => name.endsWith(suffix))) ?? [];
  }

  has(name: string): boolean {
    return this.files.existsSync(this.file(name));
  }

  read(name: string): string | undefined {
    return quietly(() => this.files.readFileSync(this.file(name), "utf8"));
  }

  /** Write a file atomically. Throw if the disk refuses. */
  write(name: string, text: string): void {
    const partial = `${name}.partial`;
    this.make();
    try {
      this.files.writeFileSync(this.file(partial), text, { flag: "wx", mode: 0o600 });
      this.files.renameSync(this.file(partial), this.file(name));
    } catch (error) {
      this.remove(partial);
      throw error;
    }
  }

  touch(name: string): void {
    quietly(() => this.files.writeFileSync(this.file(name), "", { mode: 0o600 }));
  }

  /** Delete a file. Return false if it remains. */
  remove(name: string): boolean {
    quietly(() => this.files.unlinkSync(this.file(name)));
    return !this.has(name);
  }

  moveTo(other: Folder, name: string): void {
    quietly(() => {
      other.make();
      this.files.renameSync(this.file(name), other.file(name));
    });
  }

  /** Delete the files that killed processes left half-written. */
  deletePartialFiles(): void {
    const abandoned = Date.now() - definition.spool.abandoned_seconds * 1000;
    for (const name of this.list(".partial")) {
      if (quietly(() => this.files.statSync(this.file(name)).mtimeMs < abandoned)) this.remove(name);
    }
  }

  private make(): void {
    this.files.mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  private file(name: string): string {
    return this.paths.join(this.path, name);
  }
}

function quietly<Result>(operation: () => Result): Result | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}
