// The page's list, of reports or of issues. A page has one at most, and a live update may bring or take it.

export const list = () => document.getElementById("list");
export const rows = (root = document) => [...root.querySelectorAll("#list tbody tr")];
export const rowOf = (element) => element.closest("#list tbody tr");
export const checkboxOf = (row) => row.querySelector(".choice input");
export const selectedRows = () => rows().filter((row) => checkboxOf(row)?.checked);
export const currentRow = () => document.querySelector("#list [data-current]");
export const editedRows = () => rows().filter((row) => "editing" in row.dataset);
