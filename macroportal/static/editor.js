// Turns clicks, keys and drags in the editor into edits, which the server makes and draws.

import * as graph from "./graph.js";

const GRID = 10;
const POLL_MS = 1000;
const IDLE_POLL_MS = 5000;
const NUDGES = { ArrowLeft: [-2, 0], ArrowRight: [2, 0], ArrowUp: [0, -2], ArrowDown: [0, 2] };
const SCROLLERS = [".palette", ".step-list"];

const on = (name, listener, options) => document.addEventListener(name, listener, options);
const one = (selector) => document.querySelector(selector);
const stepAt = (element) => element?.closest?.("[data-step]")?.dataset.step;
const shown = (name) => one(`.bench [data-step="${CSS.escape(name)}"]`);
const editable = () => "editUrl" in one("#editor").dataset;
const isRunning = () => "active" in one("#last-run").dataset;
const snapped = (value) => Math.round(value / GRID) * GRID;

// Requests go one at a time, so that each edit is based on the revision that the last one made.
let queue = Promise.resolve();
// An edit that was waiting behind a refused one was made without seeing the newer revision.
let refusals = 0;
// The positions of steps that were moved and that the server has not redrawn yet.
const moving = new Map();
// Where the server drew each of their elements.
const savedPlaces = new WeakMap();

const enqueue = (task) => (queue = queue.then(task).catch(() => {}));

// An edit is for the revision that its source shows. The inspector may show a later one than the steps.
function edit(change, { source = null, ended = () => {} } = {}) {
  const drawn = source?.closest("#inspector") ? "#inspector" : "#editor";
  const refusalsBefore = refusals;
  return enqueue(async () => {
    if (refusals !== refusalsBefore) return ended();
    const { editUrl, workflowId } = one("#editor").dataset;
    const scrolled = SCROLLERS.map((selector) => one(selector)?.scrollTop);
    if (one("#graph")) graph.holdView();
    const values = { edit: change, revision: one(drawn).dataset.revision, workflow_id: workflowId };
    try {
      await htmx.ajax("POST", editUrl + location.search, { target: "#editor", swap: "outerHTML", values });
    } finally {
      ended();
    }
    SCROLLERS.forEach((selector, index) => one(selector)?.scrollTo({ top: scrolled[index] }));
    if (one(".stale")) refusals++;
    one(".stale")?.scrollIntoView({ block: "nearest" });
    for (const [name, place] of moving) put(name, place);
    if (change === "tidy") graph.fit();
    mark(one("#inspector").dataset.selected);
    if (change.startsWith("duplicate/") || (one("#graph") && one(".stale"))) reveal(one("#inspector").dataset.selected);
    if (document.activeElement === document.body) one("#inspector").focus({ preventScroll: true });
  });
}

// HTMX cannot give the focus back to a step, since the canvas is hidden until graph.js has drawn it.
let focused = "";
on("htmx:beforeSwap", () => (focused = document.activeElement.id));
on("htmx:afterSwap", ({ target }) => {
  if (target.id === "editor") document.getElementById(focused)?.focus({ preventScroll: true });
});

function mark(name) {
  one(".bench .selected")?.classList.remove("selected");
  shown(name)?.classList.add("selected");
  if (one("#graph")) graph.draw();
  const withStep = (address, key) => {
    const url = new URL(address);
    if (name) url.searchParams.set(key, name);
    else url.searchParams.delete(key);
    return url;
  };
  history.replaceState(history.state, "", withStep(location, "step"));
  for (const link of document.querySelectorAll(".palette a")) link.href = withStep(link.href, "after");
}

function reveal(name) {
  if (!shown(name)) return;
  if (one("#graph")) graph.reveal(shown(name));
  else shown(name).scrollIntoView({ block: "nearest" });
}

function select(name) {
  return enqueue(async () => {
    mark(name);
    if (one("#inspector").dataset.selected === name) return;
    const values = { revision: one("#editor").dataset.revision };
    await htmx.ajax("GET", location.href, { target: "#inspector", swap: "outerHTML", values });
  });
}

function selectEdge(edge, pointer) {
  one(".edge.selected")?.classList.remove("selected");
  const button = one(".edge-button");
  if (!button) return;
  button.hidden = !edge;
  if (!edge) return;
  edge.classList.add("selected");
  button.dataset.edit = `disconnect/${edge.dataset.from}/${edge.dataset.to}`;
  button.style.cssText = `left: ${pointer.clientX}px; top: ${pointer.clientY}px`;
  button.focus();
}

function put(name, place) {
  moving.set(name, place);
  drawAt(name, place);
}

function drawAt(name, place) {
  const node = shown(name);
  if (!node) return;
  if (!savedPlaces.has(node)) savedPlaces.set(node, graph.placeOf(node));
  Object.assign(node.dataset, place);
  graph.draw();
}

// If the server did not redraw the step, the move was not saved, and the step goes back.
function saveMove(name) {
  const place = moving.get(name);
  if (!place) return;
  const ended = () => {
    if (moving.get(name) !== place) return;
    moving.delete(name);
    drawAt(name, savedPlaces.get(shown(name)));
  };
  edit(`move/${name}/${place.x}/${place.y}`, { ended });
}

function dragStep(down, name) {
  const [from, grabbed] = [graph.placeOf(shown(name)), graph.toWorld(down)];
  graph.holdView();
  const move = (pointer) => {
    const { x, y } = graph.toWorld(pointer);
    put(name, { x: snapped(from.x + x - grabbed.x), y: snapped(from.y + y - grabbed.y) });
  };
  graph.drag(down, move, () => saveMove(name));
}

function dragEdge(down, name) {
  const line = graph.svg("path", { class: "edge edge-line selected" });
  const from = graph.placeOf(shown(name));
  const move = (pointer) => {
    const { x, y } = graph.toWorld(pointer);
    line.setAttribute("d", graph.curve(from.x + graph.WIDTH, from.y + graph.HEIGHT / 2, x, y));
    one(".graph-edges g").append(line);
  };
  graph.drag(down, move, ({ clientX, clientY }) => {
    line.remove();
    const next = stepAt(document.elementFromPoint(clientX, clientY));
    if (next && next !== name) edit(`connect/${name}/${next}`);
  });
}

// Runs before the graph's own listener, which pans unless the event was handled.
on("pointerdown", (down) => {
  if (!down.target.closest(".edge-button")) selectEdge(null);
  if (down.button || !editable() || !down.target.closest(".node")) return;
  down.preventDefault();
  (down.target.closest(".node-handle") ? dragEdge : dragStep)(down, stepAt(down.target));
}, { capture: true });

on("click", (event) => {
  const { target } = event;
  const button = target.closest("[data-edit]");
  if (button) {
    if (button.ariaDisabled !== "true") edit(button.dataset.edit, { source: button });
  } else if (target.closest("[data-step] a") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    const name = stepAt(target);
    const byKeyboard = event.detail === 0;
    if (target.closest("#inspector")) reveal(name);
    else target.closest("a").focus({ preventScroll: true });
    select(name).then(() => byKeyboard && one("#open-step")?.focus());
  } else if (target.closest(".edge")) {
    selectEdge(target.closest(".edge"), event);
  } else if (target.matches(".graph-view") || target.closest("[data-deselect]")) {
    select("");
  }
});

on("dblclick", ({ target }) => {
  if (target.closest(".bench [data-step] a")) select(stepAt(target)).then(() => one("#open-step")?.click());
});

on("submit", (event) => {
  if (!event.target.matches(".connect")) return;
  event.preventDefault();
  edit(event.target.elements.edit.value, { source: event.target });
});

on("keydown", (event) => {
  const { key, target } = event;
  const name = target.closest(".bench") && stepAt(target);
  if (key === "Escape" && target.closest("#inspector")) {
    one(".bench .selected a")?.focus();
  } else if (key === "Escape") {
    selectEdge(null);
  } else if ((event.ctrlKey || event.metaKey) && /^[zy]$/i.test(key) && !target.closest("dialog")) {
    event.preventDefault();
    one(event.shiftKey || key.toLowerCase() === "y" ? "#redo" : "#undo")?.click();
  } else if (key === "Delete" && editable() && !event.repeat) {
    if (name) edit(`delete/${name}`);
    else if (target.matches(".edge-button")) target.click();
  } else if (key in NUDGES && !event.altKey && editable() && target.closest(".node")) {
    event.preventDefault();
    const [{ x, y }, [right, down]] = [graph.placeOf(shown(name)), NUDGES[key]];
    put(name, { x: x + right * GRID, y: y + down * GRID });
  }
});
on("keyup", ({ key, target }) => key in NUDGES && saveMove(stepAt(target)));

// Dragging a step type from the palette to the canvas, or a row to another place in the list.
let dragged = null;
const dropZone = ({ target }) =>
  dragged && target.closest(dragged.matches("tr") ? "tr[draggable]" : ".graph-view");
const unmarkDrop = () => one("[data-drop]")?.removeAttribute("data-drop");

on("dragstart", ({ target }) => (dragged = target.closest?.(".palette a, tr[draggable]")));
on("dragend", () => {
  dragged = null;
  unmarkDrop();
});
on("dragover", (event) => {
  unmarkDrop();
  const zone = dropZone(event);
  if (!zone) return;
  event.preventDefault();
  if (zone.matches("tr") && zone !== dragged) zone.dataset.drop = zone.rowIndex < dragged.rowIndex ? "above" : "below";
});
on("drop", (event) => {
  const zone = dropZone(event);
  if (!zone) return;
  event.preventDefault();
  if (zone.matches("tr")) return edit(`reorder/${stepAt(dragged)}/${zone.sectionRowIndex}`);
  const [url, { x, y }] = [new URL(dragged.href), graph.toWorld(event)];
  url.searchParams.set("x", snapped(x - graph.WIDTH / 2));
  url.searchParams.set("y", snapped(y - graph.HEIGHT / 2));
  location.assign(url);
});

// Only the results that have changed are replaced, so a drag, the focus and a choice are left alone.
async function showResults() {
  const url = new URL(location);
  if (!isRunning()) url.searchParams.set("shown_run", one("#last-run").dataset.result);
  const answer = await fetch(url, { headers: { "HX-Request": "true", "HX-Target": "editor" } });
  if (answer.status !== 200) return;
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const result of fresh.querySelectorAll("[data-result]")) {
    const old = document.getElementById(result.id);
    if (!old || old.dataset.result === result.dataset.result) continue;
    old.replaceWith(result);
    htmx.trigger(result, "htmx:load");
  }
}

async function followRun() {
  if (!document.hidden) await showResults().catch(() => {});
  setTimeout(followRun, isRunning() ? POLL_MS : IDLE_POLL_MS);
}

// Back may bring the page out of the browser's cache, with a revision that is no longer the latest.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

mark(one("#inspector").dataset.selected);
reveal(one("#inspector").dataset.selected);
setTimeout(followRun, POLL_MS);
