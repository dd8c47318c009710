// The pickers and SQL editors of a step's form and of a test run's.

import { attachEditor } from "./sql_editor.js";
import { columnsFor, known, variablesFor } from "./step_names.js";

const form = document.getElementById("definition");

const folders = () => [...new Set(known.documents.map((path) => path.replace(/\/?[^/]*$/, "")))].filter(Boolean);

const LISTS = {
  "table-list": () => Object.keys(known.tables),
  "column-list": columnsFor,
  "document-list": () => known.documents,
  "folder-list": folders,
  "wildcard-list": () => [...folders().map((folder) => `${folder}/*.*`), ...known.documents],
  "dimension-list": () => known.dimensions,
  "variable-list": variablesFor,
  "value-list": (field) => [...variablesFor(field).map((name) => `{${name}}`), ...known.dimensions],
};

function attachEditors() {
  form.querySelectorAll("textarea[data-sql]:not([aria-hidden])").forEach(attachEditor);
}

const focusIn = (element) =>
  element?.querySelector("input:not([type=hidden]), select, textarea:not([aria-hidden]), button")?.focus();

form.addEventListener("focusin", ({ target }) => {
  const names = LISTS[target.list?.id]?.(target);
  if (names) target.list.replaceChildren(...names.map((name) => new Option("", name)));
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.getElementById("preview-button")?.click();
});

form.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  attachEditors();
  const action = detail.requestConfig?.elt.value?.split(" ")[0];
  if (target.id === "fields") {
    (form.querySelector("[aria-invalid]:not([aria-hidden])") ?? form.querySelector("[data-problems], .stale"))?.focus();
  } else if (target.matches(".control-rows")) {
    if (action === "add") focusIn([...target.querySelectorAll(":scope > .list-row")].at(-1));
    if (action === "remove") focusIn(target.querySelector(":scope > .list-end"));
    target.dispatchEvent(new Event("change", { bubbles: true }));
  }
});

const typed = () => String(new URLSearchParams(new FormData(form)));
let saved = typed();

form.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.elt === form && detail.xhr.getResponseHeader("HX-Redirect")) saved = typed();
});
addEventListener("beforeunload", (event) => {
  if ("warnUnsaved" in form.dataset && typed() !== saved) event.preventDefault();
});
// Back may bring the page out of the browser's cache, with changes that its author has given up.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !("warnUnsaved" in form.dataset)) return;
  saved = typed();
  location.reload();
});

attachEditors();
