// Draws the edges of workflows/graph.html, and pans and zooms it. An HTMX swap keeps the view.

export const WIDTH = 200;
export const HEIGHT = 70;
const MARGIN = 32;
const [MIN_ZOOM, MAX_ZOOM] = [0.05, 2];

const on = (name, listener, options) => document.addEventListener(name, listener, options);
const part = (name) => document.querySelector(`#graph .graph-${name}`);
const nodes = () => [...document.querySelectorAll("#graph .node")];
export const placeOf = ({ dataset }) => ({ x: Number(dataset.x), y: Number(dataset.y) });

// It is null until the user pans or zooms, and until then the drawing is fitted to the page.
let chosen = null;
let view = { x: 0, y: 0, zoom: 1 };

function show(next) {
  view = next;
  part("world").style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.zoom})`;
}

const choose = (next) => show((chosen = next));
export const holdView = () => (chosen = view);

export function toWorld({ clientX, clientY }) {
  const { left, top } = part("view").getBoundingClientRect();
  return { x: (clientX - left - view.x) / view.zoom, y: (clientY - top - view.y) / view.zoom };
}

function fitted() {
  const places = nodes().map(placeOf);
  if (!places.length) return view;
  const [xs, ys] = [places.map(({ x }) => x), places.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const [width, height] = [Math.max(...xs) + WIDTH - left, Math.max(...ys) + HEIGHT - top];
  part("view").style.setProperty("--drawing-height", `${height}px`);
  const { clientWidth, clientHeight } = part("view");
  const room = Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
  const zoom = Math.max(MIN_ZOOM, Math.min(1, room));
  return {
    x: Math.max(MARGIN, (clientWidth - width * zoom) / 2) - left * zoom,
    y: Math.max(MARGIN, (clientHeight - height * zoom) / 2) - top * zoom,
    zoom,
  };
}

export const fit = () => choose(fitted());

function zoomAt(factor, pointer) {
  const zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, view.zoom * factor));
  const { x, y } = toWorld(pointer);
  choose({ x: view.x + x * (view.zoom - zoom), y: view.y + y * (view.zoom - zoom), zoom });
}

export function reveal(node) {
  const [box, frame] = [node.getBoundingClientRect(), part("view").getBoundingClientRect()];
  const shift = (low, high) => (low > 0 ? low + MARGIN : high < 0 ? high - MARGIN : 0);
  const x = shift(frame.left - box.left, frame.right - box.right);
  const y = shift(frame.top - box.top, frame.bottom - box.bottom);
  if (x || y) choose({ ...view, x: view.x + x, y: view.y + y });
}

export function curve(x1, y1, x2, y2) {
  const middle = (x1 + x2) / 2;
  return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2 - 8} ${y2}H${x2}`;
}

// An edge that would pass behind a step, or run backwards, takes the gap between two rows.
function route(from, to, places) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  const [top, bottom] = [Math.min(y1, y2), Math.max(y1, y2)];
  const inTheWay = ({ x, y }) => x + WIDTH > x1 && x < x2 && y + HEIGHT > top && y < bottom;
  if (x2 - x1 >= 20 && !places.some(inTheWay)) return curve(x1, y1, x2, y2);
  const lane = to.y < from.y ? to.y + HEIGHT + 15 : to.y - 15;
  const [out, back] = [x1 + 20, x2 - 24];
  const corners = [[x1, y1], [out, y1], [out, lane], [back, lane], [back, y2], [x2, y2]];
  const towards = ([x, y], [a, b]) => {
    const share = Math.min(0.5, 10 / (Math.hypot(a - x, b - y) || 1));
    return [x + (a - x) * share, y + (b - y) * share];
  };
  const bend = (at, index) => `L${towards(at, corners[index])}Q${at} ${towards(at, corners[index + 2])}`;
  return `M${corners[0]}${corners.slice(1, -1).map(bend).join("")}L${corners.at(-1)}`;
}

export function svg(tag, attributes) {
  const element = document.createElementNS(part("edges").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function draw() {
  const byName = new Map(nodes().map((node) => [node.dataset.step, placeOf(node)]));
  const places = [...byName.values()];
  const edges = document.createDocumentFragment();
  const selected = document.querySelector("#graph .node.selected")?.dataset.step;
  for (const node of nodes()) {
    const { step, after, x, y } = node.dataset;
    node.style.translate = `${x}px ${y}px`;
    for (const before of after.split("/").filter(Boolean)) {
      const d = route(byName.get(before), byName.get(step), places);
      const edge = svg("g", { class: "edge", "data-from": before, "data-to": step });
      edge.append(svg("path", { class: "edge-reach", d }), svg("path", { class: "edge-line", d }));
      // Edges may share a stretch, so those of the selected step are marked and drawn on top.
      if (edge.classList.toggle("near", [before, step].includes(selected))) edges.append(edge);
      else edges.prepend(edge);
    }
  }
  part("edges").querySelector("g").replaceChildren(edges);
}

/** Follow a pointer that is down. Once it has moved, its release is not a click. */
export function drag(start, move, drop = () => {}) {
  const ended = new AbortController();
  const options = { signal: ended.signal };
  let moved = false;
  on("pointermove", (event) => {
    moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
    if (moved) move(event);
  }, options);
  on("pointerup", (event) => {
    setTimeout(() => ended.abort());
    if (moved) drop(event);
    move = () => {};
  }, options);
  on("pointercancel", () => ended.abort(), options);
  on("click", (event) => {
    ended.abort();
    if (!moved) return;
    event.preventDefault();
    event.stopPropagation();
  }, { ...options, capture: true });
}

const resized = new ResizeObserver(() => part("view") && !chosen && show(fitted()));

function start() {
  if (!part("world") || part("world").style.transform) return;
  draw();
  const whole = fitted();
  show(chosen ?? whole);
  resized.disconnect();
  resized.observe(part("view"));
}

on("pointerdown", (down) => {
  if (down.button > 1 || down.defaultPrevented || !down.target.closest(".graph-view")) return;
  const { x, y } = view;
  drag(down, ({ clientX, clientY }) =>
    choose({ ...view, x: x + clientX - down.clientX, y: y + clientY - down.clientY }),
  );
});

// The plain wheel is left to the page, unless the drawing fills it. A pinch arrives with Ctrl.
on("wheel", (event) => {
  if (!event.target.closest(".graph-view")) return;
  if (event.ctrlKey || event.metaKey) zoomAt(2 ** (-Math.max(-30, Math.min(30, event.deltaY)) / 100), event);
  else if (event.target.closest("[data-wheel-pans]")) choose({ ...view, x: view.x - event.deltaX, y: view.y - event.deltaY });
  else return;
  event.preventDefault();
}, { passive: false });

on("click", ({ target }) => {
  const factor = target.closest("[data-zoom]")?.dataset.zoom;
  if (!factor) return;
  const { left, top, width, height } = part("view").getBoundingClientRect();
  if (factor === "fit") fit();
  else zoomAt(Number(factor), { clientX: left + width / 2, clientY: top + height / 2 });
});

on("keyup", ({ key, target }) => key === "Tab" && target.closest(".node") && reveal(target));
on("htmx:afterSwap", start);
on("htmx:oobAfterSwap", start);
start();
