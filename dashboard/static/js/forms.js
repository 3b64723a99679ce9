// A form with `data-mutation` sends that GraphQL document, with its fields as variables; `name[]` makes a list.
// `data-confirm` is a question to ask first, `data-done` a success message, and `data-then` a key of AFTER_SUBMIT.

import { closeMenus } from "./controls.js";
import { request } from "./graphql.js";
import { confirmed, showFailure, toast } from "./notices.js";
import { refresh, suspendUpdates } from "./refresh.js";

const AFTER_SUBMIT = {
  stay: () => refresh({ now: true }),
  leave: () => location.assign(document.querySelector(".crumbs a").href),
  // The page's subject has been dealt with, so its controls go at once, before the next subject is shown.
  next() {
    for (const form of document.querySelectorAll("[data-then=next]")) form.remove();
    refresh({ now: true });
  },
  visit: ({ url }) => location.assign(url),
  reveal({ secret }) {
    const dialog = document.getElementById("reveal");
    dialog.querySelector("pre").textContent = secret;
    dialog.onclose = () => dialog.querySelector("pre").replaceChildren();
    dialog.showModal();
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
    } else if (form.method === "get") {
      event.preventDefault();
      const filled = [...new FormData(form)].filter(([, value]) => value.trim());
      location.assign(Object.assign(new URL(form.action), { search: new URLSearchParams(filled) }));
    }
  });
}

async function mutate(form, variables) {
  const { mutation, confirm, done, then = "stay" } = form.dataset;
  if (form.ariaBusy || (confirm && !(await confirmed(confirm)))) return;
  form.ariaBusy = "true";
  failures.get(form)?.remove();
  // The page's subject is being deleted, so a refresh would fail.
  if (then === "leave") suspendUpdates(true);
  try {
    const [result] = Object.values(await request(mutation, variables));
    resetAfterSubmit(form, variables);
    if (form.closest(".menu")) closeMenus();
    if (done) toast(done);
    AFTER_SUBMIT[then](result);
  } catch (error) {
    failures.set(form, showFailure(error.message));
    if (then === "leave") suspendUpdates(false);
    if (then === "next") AFTER_SUBMIT.next();
  } finally {
    form.ariaBusy = null;
  }
}

// An edited field ignores later server renderings until it is reset. A `data-stored` field takes the sent value as its
// default. If the user typed more during the request, the form is not reset, so the draft is kept.
function resetAfterSubmit(form, sent) {
  const stored = [...form.querySelectorAll("[data-stored]")];
  for (const field of stored) field.defaultValue = sent[field.name];
  if (stored.every((field) => field.value === field.defaultValue)) form.reset();
}

function variablesOf(form, submitter) {
  const fields = new FormData(form, submitter);
  // An empty number field gives NaN, which JSON writes as null.
  const value = (name) => (form.elements[name].type === "number" ? form.elements[name].valueAsNumber : fields.get(name));
  const named = (name) => (name.endsWith("[]") ? [name.slice(0, -2), fields.getAll(name)] : [name, value(name)]);
  return Object.fromEntries([...fields.keys()].map(named));
}
