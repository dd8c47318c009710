// Keeps the rows under the canvas in step with the selection, the revision and the last run.

const one = (selector) => document.querySelector(selector);
const isOpen = () => localStorage.getItem("rows-pane") !== "folded";
const selected = () => one("#inspector").dataset.selected;

let shown = null;
let chosen = {};
let request = new AbortController();

function say(text) {
  one("#rows-body").replaceChildren(Object.assign(document.createElement("p"), { className: "rows-none", textContent: text }));
}

async function refresh() {
  const pane = one("#rows-pane");
  if (!pane) return;
  one("#rows-fold").ariaExpanded = isOpen();
  const [step, body] = [selected(), one("#rows-body")];
  const table = chosen.step === step ? chosen.table : "";
  const stepResult = one("#inspector [id^=facts-]")?.dataset.result;
  const wanted = JSON.stringify([step, table, isOpen(), one("#editor").dataset.revision, one("#last-run").dataset.result, stepResult]);
  if (wanted === shown) return;
  shown = wanted;
  request.abort();
  const { signal } = (request = new AbortController());
  body.ariaBusy = Boolean(step) && isOpen();
  if (!step || !isOpen()) return say(pane.dataset.unselected);
  const url = `${pane.dataset.url.replace(/_\/rows\/$/, "")}${encodeURIComponent(step)}/rows/?${new URLSearchParams({ table })}`;
  const html = await fetch(url, { signal, headers: { "HX-Request": "true" } })
    .then((answer) => answer.status === 200 && answer.text())
    .catch(() => false);
  if (signal.aborted) return;
  body.ariaBusy = false;
  if (!html) {
    shown = null;
    return say(pane.dataset.failed);
  }
  const wasChoosing = document.activeElement.id === "rows-table";
  body.innerHTML = html;
  if (wasChoosing) one("#rows-table")?.focus();
  htmx.trigger(body, "htmx:load");
}

document.addEventListener("htmx:load", refresh);
document.addEventListener("change", ({ target }) => {
  if (target.id !== "rows-table") return;
  chosen = { step: selected(), table: target.value };
  refresh();
});
document.addEventListener("click", ({ target }) => {
  if (!target.closest("#rows-fold")) return;
  localStorage.setItem("rows-pane", isOpen() ? "folded" : "open");
  refresh();
});
refresh();
