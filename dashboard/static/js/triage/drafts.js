// Keeps a text area's draft until it is saved or cancelled. Saving never overwrites text that the writer has not seen.

import { refresh } from "../live/refresh.js";
import { confirmed, onSignOut, quoted, toast } from "../notices.js";
import { pageTo, pathTo } from "../paths.js";
import { rowOf } from "../rows.js";
import { stored } from "../storage.js";

const FIELDS = "#page textarea";

// The stored text from which each edit began. A live update changes a field's default, but not this.
const bases = new WeakMap();

const baseOf = (field) => bases.get(field) ?? field.defaultValue;
// A report's note has one id, and so one draft, in a list and on its own page.
const draftWithId = (id) => stored(localStorage, `draft/${id}`);
const draftOf = (field) => draftWithId(field.id || location.pathname + field.name);

export const isEdited = (field) => field.value !== baseOf(field);

export function handleDrafts() {
  document.querySelectorAll(FIELDS).forEach(restoreDraft);
  inheritDrafts();
  document.addEventListener("pagechange", ({ detail }) => inheritDrafts(detail.focused));
  document.addEventListener("input", ({ target }) => target.matches(FIELDS) && keep(target, baseOf(target)));
  document.addEventListener("reset", ({ target }) => target.querySelectorAll(FIELDS).forEach(discard));
  // Another tab may have replaced or removed the stored draft.
  addEventListener("pagehide", () => [...document.querySelectorAll(FIELDS)].filter(isEdited).forEach((field) => keep(field, baseOf(field))));
  onSignOut((search) => {
    for (const field of document.querySelectorAll(FIELDS)) field.form.reset();
    const prefix = search ? pageTo("/") : pathTo("/p/");
    for (const area of [localStorage, sessionStorage]) for (const key of Object.keys(area)) if (key.startsWith(prefix)) area.removeItem(key);
  });
}

export function restoreDraft(field) {
  const draft = draftOf(field).get();
  if (!draft || bases.has(field)) return;
  if (draft.text === field.defaultValue) return discard(field);
  field.value = draft.text;
  keep(field, draft.base);
  rowOf(field)?.toggleAttribute("data-editing", true);
}

// A field's `data-formerly` lists the ids that it has on the pages of the issues that were merged into this one.
function inheritDrafts(focused) {
  for (const field of document.querySelectorAll(`${FIELDS}[data-formerly]`)) {
    for (const id of field.dataset.formerly.split(" ").filter(Boolean)) {
      const draft = draftWithId(id).get();
      if (draft) {
        restoreDraft(field);
        const base = isEdited(field) ? baseOf(field) : draft.base;
        field.value = isEdited(field) ? `${field.value}\n\n${draft.text}` : draft.text;
        keep(field, base);
        draftWithId(id).set(null);
        toast("The issue that you were writing on has been merged into this one. Your draft is here.");
      }
      // Without the focus, the next letters would be shortcuts.
      if (focused?.id === id) field.focus();
    }
  }
}

/** Returns the `text` and `base` of the draft for the field with this id, which may be on another page. */
export const readDraft = (id) => draftWithId(id).get();

export function markDraftSaved(id, text) {
  const field = document.getElementById(id);
  if (field) markSaved(field.form, [field], { [field.name]: text });
  else draftWithId(id).set(null);
}

/**
 * Calls `send` with the text that the field's edit replaces, for the server to check. If another has been stored since,
 * the owner is asked. Returns what `send` does, or null if the owner keeps the other text.
 */
export async function saveOverBase(field, send) {
  for (;;) {
    try {
      return await send(baseOf(field));
    } catch (error) {
      if (!error.field?.startsWith("expected")) throw error;
    }
    await refresh({ now: true });
    const theirs = field.defaultValue;
    const question = `This note was ${theirs ? `changed to ${quoted(theirs, 600)}` : "cleared"} while you were writing. Replace it with yours?`;
    if (!(await confirmed(question))) return null;
    keep(field, theirs);
  }
}

/** An edited field ignores the server's renderings until it is reset. Anything typed during the request stays a draft. */
export function markSaved(form, fields, sent) {
  for (const field of fields) field.defaultValue = sent[field.name] ?? "";
  const continued = fields.filter((field) => field.value !== field.defaultValue);
  if (!continued.length) form.reset();
  for (const field of continued) if (field.matches(FIELDS)) keep(field, field.defaultValue);
}

function keep(field, base) {
  bases.set(field, base);
  draftOf(field).set(isEdited(field) ? { text: field.value, base } : null);
  field.form.toggleAttribute("data-unsaved", isEdited(field));
}

function discard(field) {
  bases.delete(field);
  draftOf(field).set(null);
  delete field.form.dataset.unsaved;
}
