// Merges and splits issues. A button with `data-merge` names the issues to merge, with the likely survivor first.

import { readDocument, refresh } from "../live/refresh.js";
import { confirmed, counted, quoted } from "../notices.js";
import { addressOf, pageTo } from "../paths.js";
import { announce, announceFailure } from "./changes.js";
import { enqueue, leaveFor } from "./queue.js";
import { save } from "./saving.js";
import { withSelection } from "./selection.js";

const MERGE = "mutation($into: ID!, $ids: [ID!]!) { mergeIssues(into: $into, ids: $ids) { id } }";
const UNMERGE = "mutation($id: ID!) { unmergeIssue(id: $id) { id } }";
const SPLIT = "mutation($ids: [ID!]!) { splitIssue(feedbackIds: $ids) { id } }";

export function handleMerging() {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-merge]");
    if (button) mergeNamed(button);
    else if (target.id === "merge") withSelection(({ which }) => merge({ ids: which.ids }));
    else if (target.id === "split") withSelection(({ which }) => split(which.ids));
  });
}

function mergeNamed(button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  const ids = button.dataset.merge.split(",");
  enqueue(async () => {
    try {
      if (!(await merge({ ids, into: ids[0] }))) return false;
      await refresh({ now: true });
    } catch (error) {
      announceFailure(error);
    } finally {
      button.ariaBusy = null;
    }
  });
}

const preview = async (query) => (await readDocument(pageTo(`/issues/merge?${new URLSearchParams(query)}`))).querySelector("fieldset");

/** Returns the question as it was confirmed, or null. If the outcome changes while the dialog is open, it asks again. */
async function confirmMerge(query) {
  let [question, warning] = [await preview(query), []];
  while (await confirmed(...warning, question)) {
    const chosen = question.querySelector(":checked");
    question = await preview({ ...query, into: chosen.value });
    if (question.querySelector(":checked").dataset.outcome === chosen.dataset.outcome) return question;
    warning = ["Someone has changed these issues meanwhile."];
  }
  return null;
}

async function merge(query) {
  const question = await confirmMerge(query);
  if (!question) return false;
  const { value: into, dataset } = question.querySelector(":checked");
  const ids = [...question.querySelectorAll("input:not(:checked)")].map((each) => each.value);
  const size = Number(question.dataset.reports);
  await save(MERGE, { into, ids }, size);
  announce(`${counted(ids.length, "issue")} merged into ${quoted(dataset.title)}`, ids.map((id) => [UNMERGE, { id }, size]));
  return true;
}

async function split(ids) {
  const { id: origin, name } = document.getElementById("subject").dataset;
  const reports = counted(ids.length, "report");
  if (!(await confirmed(`Move ${reports} to a new issue?`))) return false;
  const { id } = await save(SPLIT, { ids }, ids.length);
  if (id === origin) throw new Error("Nothing was split off, since these are all of the issue’s reports.");
  announce(`${reports} split off from ${quoted(name)}`, [[MERGE, { into: origin, ids: [id] }]]);
  leaveFor(addressOf(`/issues/${id}`));
  return true;
}
