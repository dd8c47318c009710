// The grid in which rows are edited. It holds every row, draws a page of them, and sends what differs.

import { pastedCells } from "./clipboard.js";

const PAGE_ROWS = 50;
// In characters.
const WIDEST = 40;
const byId = (id) => document.getElementById(id);
const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(document.documentElement.lang));

const sheet = JSON.parse(byId("sheet").textContent);
const { columns } = sheet;
const words = byId("editing").dataset;
const body = byId("rows");
const rowOf = (id, stored) => ({ id, stored, cells: [...stored], isDeleted: false, errors: new Map() });
const newRow = () => rowOf(null, columns.map(() => ""));
const rows = sheet.rows.map(([id, ...stored]) => rowOf(id, stored));
const widths = columns.map((_, n) => Math.min(WIDEST, rows.reduce((most, row) => Math.max(most, row.stored[n].length), 8)));

let first = 0;
// The rows whose changes were last sent, in that order.
let sent = [];
let isSaving = false;

const isTouched = (row) => row.isDeleted || row.cells.some((text, n) => text !== row.stored[n]);

function changeOf(row) {
  if (row.isDeleted) return { row: row.id, delete: true };
  const differing = columns.flatMap(({ name }, n) => (row.cells[n] === row.stored[n] ? [] : [[name, row.cells[n] || null]]));
  return { row: row.id, values: Object.fromEntries(differing) };
}

function mark(index) {
  const row = rows[index];
  const line = body.rows[index - first];
  line.classList.toggle("is-touched", isTouched(row));
  line.classList.toggle("is-deleted", row.isDeleted);
  line.querySelectorAll("textarea").forEach((field, n) => {
    const lines = row.cells[n].split("\n");
    field.rows = Math.min(lines.length, 5);
    field.cols = Math.max(widths[n], Math.min(lines[0].length, WIDEST)) + 1;
    field.readOnly = row.isDeleted || !columns[n].isEditable;
    field.classList.toggle("is-changed", row.cells[n] !== row.stored[n]);
    field.ariaInvalid = row.errors.has(n) || row.errors.has(-1);
    field.title = row.errors.get(n) ?? "";
  });
}

function count() {
  const touched = rows.filter(isTouched).length;
  byId("unsaved").textContent = touched ? fill(byId("unsaved").dataset.text, { count: touched }) : "";
}

function lineOf(row, index) {
  const line = byId("row-template").content.firstElementChild.cloneNode(true);
  const cells = columns.map((column, n) => {
    const field = Object.assign(document.createElement("textarea"), {
      value: row.cells[n], wrap: "off", spellcheck: false, autocapitalize: "off",
      ariaLabel: fill(words.cell, { column: column.name, row: index + 1 }),
    });
    const cell = Object.assign(document.createElement("td"), { className: column.isNumber ? "num" : "" });
    cell.append(field);
    return cell;
  });
  line.lastElementChild.before(...cells);
  return line;
}

// Draws the page that holds this row.
function draw(index = first) {
  const shown = Math.max(0, Math.min(index, rows.length - 1));
  first = shown - (shown % PAGE_ROWS);
  const page = rows.slice(first, first + PAGE_ROWS);
  body.replaceChildren(...page.map((row, n) => lineOf(row, first + n)));
  page.forEach((_, n) => mark(first + n));
  const last = first + page.length;
  byId("range").textContent = page.length ? fill(words.range, { first: first + 1, last, total: rows.length }) : "";
  byId("previous-rows").hidden = !first;
  byId("next-rows").hidden = last >= rows.length;
  count();
}

function goTo(index, column) {
  if (!rows[index]) return;
  if (!body.rows[index - first]) draw(index);
  const field = body.rows[index - first].querySelectorAll("textarea")[column];
  field?.focus();
  field?.select();
}

function placeOf(element) {
  const cell = element.closest("td");
  return [first + cell.parentElement.sectionRowIndex, cell.cellIndex - 1];
}

function put(row, column, text) {
  row.cells[column] = text;
  row.errors.delete(column);
}

body.addEventListener("input", ({ target }) => {
  const [index, column] = placeOf(target);
  put(rows[index], column, target.value);
  mark(index);
  count();
});

body.addEventListener("keydown", (event) => {
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.shiftKey || event.isComposing || !event.target.matches("textarea")) return;
  if (event.key !== "Enter" && event.target.value.includes("\n")) return;
  event.preventDefault();
  const [index, column] = placeOf(event.target);
  goTo(index + step, column);
});

body.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (!event.target.matches("textarea") || !/[\t\r\n]/.test(text)) return;
  event.preventDefault();
  const [top, left] = placeOf(event.target);
  const pasted = pastedCells(text);
  if (pasted.some((cells) => cells.some((_, n) => !columns[left + n]?.isEditable))) {
    document.dispatchEvent(new CustomEvent("toast", { detail: { text: words.tooWide, level: "error" } }));
    return;
  }
  pasted.forEach((cells, down) => {
    const row = (rows[top + down] ??= newRow());
    row.isDeleted = false;
    cells.forEach((cell, across) => put(row, left + across, cell));
  });
  draw();
  goTo(top, left);
});

body.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const [index] = placeOf(button);
  const { id, stored } = rows[index];
  if (id) rows[index] = { ...rowOf(id, stored), isDeleted: "delete" in button.dataset };
  else rows.splice(index, 1);
  draw();
  goTo(Math.min(index, rows.length - 1), 0);
});

byId("add-row").addEventListener("click", () => {
  draw(rows.push(newRow()) - 1);
  goTo(rows.length - 1, 0);
});
byId("previous-rows").addEventListener("click", () => draw(first - PAGE_ROWS));
byId("next-rows").addEventListener("click", () => draw(first + PAGE_ROWS));

byId("saving").addEventListener("htmx:configRequest", ({ detail }) => {
  sent = rows.filter(isTouched);
  // As a file, which may be larger than a form's field.
  detail.formData.set("changes", new File([JSON.stringify(sent.map(changeOf))], "changes.json"));
});
// A save that succeeds leaves the page, which must not be asked about.
byId("saving").addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  isSaving = Boolean(detail.xhr.getResponseHeader("HX-Redirect"));
});

byId("refusal").addEventListener("htmx:afterSettle", () => {
  for (const row of rows) row.errors.clear();
  for (const { dataset, textContent } of byId("refusal").querySelectorAll("[data-change]")) {
    sent[dataset.change].errors.set(columns.findIndex(({ name }) => name === dataset.column), textContent);
  }
  const index = rows.findIndex((row) => row.errors.size);
  draw(index < 0 ? first : index);
  if (index >= 0) goTo(index, Math.max(0, ...[...rows[index].errors.keys()].slice(0, 1)));
});

addEventListener("beforeunload", (event) => !isSaving && rows.some(isTouched) && event.preventDefault());

if (!rows.length) rows.push(newRow());
draw();
