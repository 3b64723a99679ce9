// A form with `data-mutation` sends that GraphQL document. Its fields are the variables, as text; `name[]` makes a
// list. `data-confirm` asks first, `data-done` is said afterwards, and `data-then` names one of the sequels below.

import { closeMenus } from "./controls.js";
import { request } from "./graphql.js";
import { confirmed, showFailure, toast } from "./notices.js";
import { refresh, suspendUpdates } from "./refresh.js";

const SEQUELS = {
  stay: () => refresh({ now: true }),
  leave: () => location.assign(document.querySelector(".crumbs a").href),
  visit: ({ url }) => location.assign(url),
  reveal({ secret }) {
    const dialog = document.getElementById("reveal");
    dialog.querySelector("pre").textContent = secret;
    dialog.onclose = () => dialog.querySelector("pre").replaceChildren();
    dialog.showModal();
    refresh({ now: true });
  },
};

// The notice of each form's last failure, which another try takes back.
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
  // What this page shows is being deleted, so reading it again could only fail.
  if (then === "leave") suspendUpdates(true);
  try {
    const [result] = Object.values(await request(mutation, variables));
    settle(form, variables);
    if (form.closest(".menu")) closeMenus();
    if (done) toast(done);
    SEQUELS[then](result);
  } catch (error) {
    failures.set(form, showFailure(error.message));
    if (then === "leave") suspendUpdates(false);
  } finally {
    form.ariaBusy = null;
  }
}

// A field that has been typed into ignores the server's later renderings until it is reset. One that shows a stored
// value keeps what was sent, and whatever was typed while that was on its way stays a draft.
function settle(form, sent) {
  const stored = [...form.querySelectorAll("[data-stored]")];
  for (const field of stored) field.defaultValue = sent[field.name];
  if (stored.every((field) => field.value === field.defaultValue)) form.reset();
}

function variablesOf(form, submitter) {
  const fields = new FormData(form, submitter);
  const named = (name) => (name.endsWith("[]") ? [name.slice(0, -2), fields.getAll(name)] : [name, fields.get(name)]);
  return Object.fromEntries([...fields.keys()].map(named));
}
