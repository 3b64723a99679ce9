/**
 * What a tool's input schema says about a call's arguments: which names are the tool's own, and what does not fit.
 *
 * A key of an object can be a user's data, as in `{"ada@example.com": 3}`. So a name leaves the process only if the
 * schema declares it, or if it looks like an identifier and stands where the schema expects fixed names.
 */

import { definition } from "./definition";
import { asText, dig, ExactNumber, isObject, type JsonObject, parse } from "./json";

const { arguments: rules } = definition;
const NAME = new RegExp(rules.name_pattern);

export const UNNAMED = rules.unnamed;

export type Types = [name: string, type: string][];

export function jsonType(value: unknown): string {
  if (value == null) return "null";
  if (value instanceof ExactNumber) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

export function jsonTypes(given: unknown): Types {
  if (!isObject(given)) return [];
  return Object.keys(given)
    .slice(0, rules.names)
    .map((name) => [name, jsonType(given[name])]);
}

export function childPath(path: string, name: string): string {
  return path ? `${path}.${name}` : name;
}

/** The schemas that apply to one value, with references followed and alternatives pooled. There may be none. */
export class Schema {
  readonly names: string[];
  private readonly isRoot: boolean;
  private readonly nodes: JsonObject[] = [];
  /** A value must fit these. It need not fit an alternative of `anyOf`, so those can't prove a mistake. */
  private readonly binding: JsonObject[] = [];
  private readonly children = new Map<string | undefined, Schema>();

  constructor(
    private readonly root: unknown,
    nodes?: unknown[],
    certain = true,
  ) {
    this.isRoot = !nodes;
    for (const node of nodes ?? [root]) this.add(node, certain);
    this.names = this.nodes.flatMap(({ properties }) => (isObject(properties) ? Object.keys(properties) : []));
  }

  private add(node: unknown, certain: boolean): void {
    if (!isObject(node) || this.nodes.includes(node)) return;
    this.nodes.push(node);
    if (certain) this.binding.push(node);
    if (typeof node.$ref === "string" && node.$ref.startsWith("#")) {
      this.add(dig(this.root, ...node.$ref.split("/").slice(1)), certain);
    }
    for (const keyword of ["allOf", "anyOf", "oneOf"]) {
      for (const branch of list(node[keyword])) this.add(branch, certain && keyword === "allOf");
    }
  }

  /** Return the schema of an object's member or, with no name, of an array's items. */
  child(name?: string): Schema {
    let child = this.children.get(name);
    if (!child) {
      const path = name === undefined ? ["items"] : ["properties", name];
      const certain = this.nodes.every((node) => this.binding.includes(node) || dig(node, ...path) === undefined);
      child = new Schema(
        this.root,
        this.nodes.map((node) => dig(node, ...path)),
        certain,
      );
      this.children.set(name, child);
    }
    return child;
  }

  private get isMap(): boolean {
    const allows = (value: unknown) => value === true || (isObject(value) && Object.keys(value).length > 0);
    return this.nodes.some((node) => allows(node.additionalProperties) || allows(node.patternProperties));
  }

  /** Whether this is an agent's guess at one of the object's fixed names. */
  isTriedName(name: string): boolean {
    const hasFixedNames = this.nodes.some((node) => "properties" in node) && !this.isMap;
    return hasFixedNames && !this.names.includes(name) && NAME.test(name);
  }

  isSafeName(name: string): boolean {
    if (this.names.includes(name) || this.isTriedName(name)) return true;
    // The keys of the arguments themselves are names, unless the schema gives a type for any key.
    const takesAnyKey = this.isMap && !this.nodes.some((node) => node.additionalProperties === true);
    return this.isRoot && !takesAnyKey && NAME.test(name);
  }

  safeTypes(types: Types): Record<string, string> {
    return Object.fromEntries(types.map(([name, type]) => [this.isSafeName(name) ? name : UNNAMED, type]));
  }

  /** Return the names and choices anywhere in the schema. Every agent is shown them, so they are no secret. */
  publicTexts(): Set<string> {
    const texts = new Set<string | undefined>();
    const seen = new Set([this.root]);
    for (const node of seen) {
      if (typeof node === "object" && node) for (const part of Object.values(node)) seen.add(part);
      if (!isObject(node)) continue;
      const names = isObject(node.properties) ? Object.keys(node.properties) : [];
      for (const text of [...names, ...list(node.enum), node.const]) texts.add(asText(text));
    }
    return new Set([...texts].filter((text) => text !== undefined));
  }

  /** Yield the path, value and schema of the value and of each part of it that the schema describes. */
  private *declared(value: unknown, path = "", depth = 0): Generator<[string, unknown, Schema]> {
    yield [path, value, this];
    if (!this.nodes.length || depth === rules.depth) return;
    if (isObject(value)) {
      for (const name of this.names.filter((declared) => Object.hasOwn(value, declared))) {
        yield* this.child(name).declared(value[name], childPath(path, name), depth + 1);
      }
    }
    for (const item of list(value).slice(0, rules.names)) yield* this.child().declared(item, `${path}[]`, depth + 1);
  }

  triedNames(given: unknown): string[] {
    const tried = [...this.declared(given)].flatMap(([, value, schema]) =>
      isObject(value) ? Object.keys(value).filter((name) => schema.isTriedName(name)) : [],
    );
    return [...new Set(tried)].slice(0, rules.tried_names);
  }

  /** Return the path of the first argument that is missing, of a wrong type, or none of its choices. */
  misfit(given: unknown): string | undefined {
    for (const [path, value, schema] of this.declared(given ?? {})) {
      for (const node of schema.binding) {
        const required = list(node.required).filter((name) => typeof name === "string");
        const missing = required.find((name) => isObject(value) && !Object.hasOwn(value, name));
        if (missing !== undefined) return childPath(path, missing);
        if (path && !fits(value, node)) return path;
      }
    }
    return undefined;
  }
}

/** Judge leniently, as servers do: many read "5" as 5, and null as absent. */
function fits(value: unknown, node: JsonObject): boolean {
  const readings = typeof value === "string" ? [value, parse(value)] : [value];
  const types = [node.type ?? []].flat().map((type) => (type === "integer" ? "number" : type));
  const isChoice = typeof value !== "string" || !("enum" in node) || list(node.enum).map(asText).includes(value);
  return value == null || (isChoice && (!types.length || readings.some((one) => types.includes(jsonType(one)))));
}

function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
