// A form with `data-mutation` sends that GraphQL document, with its fields as variables; `name[]` makes a list.
// `data-confirm` is a question to ask first, `data-done` says what has changed, and `data-then` is a key of AFTER_SUBMIT.
// `data-undo` is a document that undoes the change, given the same variables; a result with a `changeId` needs none.
// A `data-stored` field shows a stored value. For a text area, the variable `expected` is the text that it replaces.

import { closeMenus } from "./controls.js";
import { refresh, suspendUpdates } from "./live/refresh.js";
import { confirmed } from "./notices.js";
import { pathTo } from "./paths.js";
import { announce, announceFailure, announceOnNextPage, save, undoOf } from "./triage/changes.js";
import { markSaved, saveOverBase } from "./triage/drafts.js";

const AFTER_SUBMIT = {
  stay: () => refresh({ now: true }),
  leave: () => location.assign(document.querySelector(".crumbs a").href),
  // Remove the finished item's controls at once, so that they can't be used again while the next item loads.
  next() {
    for (const form of document.querySelectorAll("[data-then=next]")) form.remove();
    refresh({ now: true });
  },
  visit: ({ url }) => location.assign(url),
  reveal({ secret, url }) {
    const dialog = document.getElementById("reveal");
    dialog.querySelector("pre").textContent = secret ?? url;
    dialog.onclose = () => dialog.querySelector("pre").replaceChildren();
    dialog.showModal();
    refresh({ now: true });
  },
  // The page's project has gone, or has another name.
  reopen: () => location.assign(pathTo("/projects")),
  saveRule: (rule) => AFTER_SUBMIT[rule.secret && rule.format === "WEBHOOK" ? "reveal" : "stay"](rule),
  tested({ error }) {
    if (error) throw new Error(`The test did not arrive: ${error}.`);
    announce("The test arrived");
    refresh({ now: true });
  },
};

// Each form's last error notice, which is removed on the next attempt.
const failures = new WeakMap();

export function handleForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.dataset.mutation) {
      event.preventDefault();
      mutate(form, variablesOf(form, event.submitter));
    } else if (form.matches("[method=get]")) {
      event.preventDefault();
      const filled = [...new FormData(form)].filter(([, value]) => value.trim());
      location.assign(Object.assign(new URL(form.action), { search: new URLSearchParams(filled) }));
    }
  });
}

async function mutate(form, variables) {
  const { mutation, confirm, done, undo, then = "stay" } = form.dataset;
  if (form.ariaBusy || (confirm && !(await confirmed(confirm)))) return;
  form.ariaBusy = "true";
  failures.get(form)?.remove();
  // The page's subject is being deleted, so a refresh would fail.
  if (then === "leave") suspendUpdates(true);
  // The form is reset once it is saved, which would lose whatever was typed here meanwhile.
  const lock = (readOnly) => form.querySelectorAll("textarea:not([data-stored])").forEach((field) => (field.readOnly = readOnly));
  lock(true);
  try {
    const note = form.querySelector("textarea[data-stored]");
    const send = (expected) => save(mutation, Object.assign(variables, { expected }));
    const result = await (note ? saveOverBase(note, send) : send());
    if (note && result === null) return;
    markSaved(form, [...form.querySelectorAll("[data-stored]")], variables);
    if (form.closest(".menu")) closeMenus();
    if (done) (then === "leave" ? announceOnNextPage : announce)(done, undo ? [[undo, variables]] : undoOf(result));
    AFTER_SUBMIT[then](result);
  } catch (error) {
    if (then === "leave") suspendUpdates(false);
    if (then === "next") AFTER_SUBMIT.next();
    failures.set(form, announceFailure(error));
  } finally {
    form.ariaBusy = null;
    lock(false);
  }
}

function variablesOf(form, submitter) {
  const fields = new FormData(form, submitter);
  const value = (name) => {
    const { type, valueAsNumber } = form.elements[name];
    // An empty number field gives NaN, which JSON writes as null.
    if (type === "number") return valueAsNumber;
    if (type === "checkbox") return true;
    return type === "select-one" ? fields.get(name) || null : fields.get(name);
  };
  const named = (name) => (name.endsWith("[]") ? [name.slice(0, -2), fields.getAll(name)] : [name, value(name)]);
  return Object.fromEntries([...fields.keys()].map(named));
}
