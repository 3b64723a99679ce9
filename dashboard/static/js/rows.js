// Selectors for the page's list of reports or issues. There is at most one, and a live update may add or remove it.

export const list = () => document.getElementById("list");
export const rows = (root = document) => [...root.querySelectorAll("#list tr[data-id]")];
export const rowOf = (element) => element.closest("#list tr[data-id]");
export const checkboxOf = (row) => row.querySelector(".choice input");
export const selectedRows = () => rows().filter((row) => checkboxOf(row)?.checked);
export const currentRow = () => document.querySelector("#list [data-current]");
export const editedRows = () => rows().filter((row) => "editing" in row.dataset);
export const statusOf = (row) => row.querySelector(".picker [selected]")?.value;
