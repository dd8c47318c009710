// The Query tab. Its text outlasts a visit to another page of the same browser tab.

import { attachEditor } from "./sql_editor.js";

const [form, field, run, stop] = ["definition", "query", "run-query", "stop-query"].map((id) => document.getElementById(id));

field.value ||= sessionStorage.getItem(form.dataset.draft) ?? "";
addEventListener("pagehide", () => sessionStorage.setItem(form.dataset.draft, field.value));
attachEditor(field);

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run.click();
});

// The rows of the query before must not pass for this one's, should it be stopped.
run.addEventListener("htmx:beforeRequest", () => {
  document.getElementById("answer").replaceChildren();
  stop.hidden = false;
});
run.addEventListener("htmx:afterRequest", () => (stop.hidden = true));
// The server cancels the SQL of a client that has gone.
stop.addEventListener("click", () => htmx.trigger(run, "htmx:abort"));
