// A form with `data-mutation` sends that GraphQL document, with its fields as variables; `name[]` makes a list.
// `data-confirm` is a question to ask first, `data-done` says what has changed, and `data-then` is a key of AFTER_SUBMIT.
// The children of a hidden `data-options` element are fields that are shown with that question.
// `data-undo` is a document that undoes the change, given the same variables; a result with `changeId` and `changed` needs none.
// `data-check` is a query that gives the mutation's result again, alone or in a list. The undo runs only while it does.
// `data-taken` lists the values of `name` to refuse, for a form that adds something with a mutation that also replaces.
// A `data-stored` field shows a stored value. For a text area, the variable `expected` is the text that it replaces.

import { closeMenus } from "./controls.js";
import { refresh, suspendUpdates } from "./live/refresh.js";
import { confirmed, quoted, showFailure, toast } from "./notices.js";
import { pathTo } from "./paths.js";
import { announce, announceFailure, announceUnchanged } from "./triage/changes.js";
import { markSaved, saveOverBase } from "./triage/drafts.js";
import { enqueue, leaveFor } from "./triage/queue.js";
import { save } from "./triage/saving.js";
import { undoOf } from "./triage/undo.js";

const AFTER_SUBMIT = {
  stay: () => refresh({ now: true }),
  leave: () => leaveFor(document.querySelector(".crumbs a").href),
  // Remove the finished item's controls at once, so that they can't be used again while the next item loads.
  next() {
    for (const form of document.querySelectorAll("[data-then=next]")) form.remove();
    refresh({ now: true });
  },
  visit: ({ url }) => leaveFor(url),
  reveal({ secret, url }) {
    const dialog = document.getElementById("reveal");
    dialog.querySelector("pre").textContent = secret ?? url;
    dialog.onclose = () => dialog.querySelector("pre").replaceChildren();
    dialog.showModal();
    refresh({ now: true });
  },
  // The page's project has gone, or has another name.
  reopen: () => leaveFor(pathTo("/projects")),
  saveRule: (rule) => AFTER_SUBMIT[rule.secret && rule.format === "WEBHOOK" ? "reveal" : "stay"](rule),
  tested({ error }) {
    if (error) throw new Error(`The test did not arrive: ${error}.`);
    toast("The test arrived");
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
      leaveFor(Object.assign(new URL(form.action), { search: new URLSearchParams(filled) }).href);
    }
  });
}

async function mutate(form, variables) {
  const { confirm, taken } = form.dataset;
  const name = variables.name?.trim();
  failures.get(form)?.remove();
  if (taken && JSON.parse(taken).includes(name)) return failures.set(form, showFailure(`The name ${quoted(name)} is in use.`));
  const options = [...form.querySelectorAll("[data-options] > *")].map((each) => each.cloneNode(true));
  if (form.ariaBusy || (confirm && !(await confirmed(confirm, ...options)))) return;
  if (options.length) Object.assign(variables, variablesOf(options[0].closest("form")));
  form.ariaBusy = "true";
  // A live update may change the form while the change waits its turn.
  const declared = { ...form.dataset, isUntouched: isUntouched(form) };
  await enqueue(() => send(form, declared, variables));
  form.ariaBusy = null;
}

async function send(form, { mutation, done, undo, check, then = "stay", isUntouched }, variables) {
  // The page's subject is being deleted, so a refresh would fail.
  if (then === "leave") suspendUpdates(true);
  try {
    const note = form.querySelector("textarea[data-stored]");
    const attempt = (expected) => save(mutation, Object.assign(variables, { expected }));
    const result = await (note ? saveOverBase(note, attempt) : attempt());
    if (note && result === null) return false;
    // The form is now reset, which must not lose what has been typed after the text that was sent.
    const text = form.querySelector("textarea:not([data-stored])");
    const rest = text?.value.replace(variables[text.name], "").trimStart();
    markSaved(form, [...form.querySelectorAll("[data-stored]")], variables);
    if (rest) Object.assign(text, { value: rest }).dispatchEvent(new Event("input", { bubbles: true }));
    if (form.closest(".menu")) closeMenus();
    const subject = JSON.stringify([mutation, { ...variables, expected: null }]);
    if (result?.changed === 0 || (undo && isUntouched)) announceUnchanged("Nothing needed changing", subject);
    else announce(done, undo ? [[undo, variables]] : undoOf(result ?? {}), subject, check && { query: check, result });
    AFTER_SUBMIT[then](result);
  } catch (error) {
    if (then === "leave") suspendUpdates(false);
    if (then === "next") AFTER_SUBMIT.next();
    failures.set(form, announceFailure(withLabel(error, form, mutation)));
  }
}

/** Whether the form has fields, and all of them still show what the server rendered. */
function isUntouched(form) {
  const fields = [...form.querySelectorAll("input:not([type=hidden]), textarea, select")];
  const isAsRendered = (field) =>
    field.matches("select")
      ? field.selectedIndex === Math.max(0, [...field.options].findIndex((option) => option.defaultSelected))
      : field.matches("[type=checkbox], [type=radio]")
        ? field.checked === field.defaultChecked
        : field.value === field.defaultValue;
  return fields.length > 0 && fields.every(isAsRendered);
}

/** The server's message names an argument of the API. This calls it by the label of the form's field. */
function withLabel(error, form, mutation) {
  const argument = error.field?.match(/\w+$/)?.[0];
  if (!argument) return error;
  const variable = mutation.match(`\\b${argument}: *\\[?\\$(\\w+)`)?.[1] ?? argument;
  const field = [...form.elements].findLast(({ name }) => [variable, `${variable}[]`].includes(name));
  const caption = field?.closest("fieldset:has([type=checkbox], [type=radio])")?.querySelector("legend") ?? field?.labels?.[0]?.firstChild;
  const label = field?.ariaLabel ?? caption?.textContent.trim();
  const spelling = argument.replace(/[A-Z]/g, (capital) => `_?${capital}`);
  if (label && !field.matches("button")) error.message = error.message.replace(new RegExp(`^(\\w+\\.)*${spelling}\\b`, "i"), () => `“${label}”`);
  return error;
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
