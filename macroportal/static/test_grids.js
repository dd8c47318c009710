// The grids of a macro's test. Each is posted as JSON, under the name in its `data-grid`.

import { pastedCells } from "./clipboard.js";

// Thousands of fields would make the page slow, so more rows are drawn as they are reached.
const ROWS_AT_ONCE = 50;
const byId = (id) => document.getElementById(id);
const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
const form = byId("test");
const { grids, mostRows, mostColumns } = JSON.parse(byId("sheet").textContent);
const refuse = (text) => document.dispatchEvent(new CustomEvent("toast", { detail: { text, level: "error" } }));
let isChanged = false;

class Grid {
  constructor(element) {
    Object.assign(this, { element, table: element.querySelector("table") }, grids[element.dataset.grid]);
    // The page gives the headings of a grid whose columns cannot change.
    this.fixed = [...this.table.tHead.querySelectorAll("th")].map((heading) => heading.textContent);
    element.addEventListener("input", ({ target }) => this.typed(target));
    element.addEventListener("click", ({ target }) => this.clicked(target.closest("button")));
    element.addEventListener("keydown", (event) => this.moved(event));
    element.addEventListener("paste", (event) => this.pasted(event));
    this.table.parentElement.addEventListener("scroll", ({ target }) => {
      if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) this.drawUpTo(this.body.rows.length + ROWS_AT_ONCE);
    });
    this.draw();
  }

  get body() {
    return this.table.tBodies[0];
  }

  grow(rows, columns) {
    while (this.columns.length < columns) this.columns.push({ name: "", type: null });
    while (this.rows.length < rows) this.rows.push([]);
    this.rows = this.rows.map((row) => this.columns.map((_, n) => row[n] ?? ""));
  }

  draw() {
    this.grow(1, 1);
    if (!this.fixed.length) {
      this.table.tHead.replaceChildren();
      this.table.tHead.insertRow().append(...this.columns.map(headingOf), document.createElement("td"));
    }
    const drawn = this.body.rows.length;
    this.body.replaceChildren();
    this.drawUpTo(Math.max(drawn, ROWS_AT_ONCE));
  }

  drawUpTo(count) {
    const first = this.body.rows.length;
    this.body.append(...this.rows.slice(first, count).map((row, n) => this.lineOf(row, first + n)));
  }

  lineOf(row, index) {
    const line = document.createElement("tr");
    row.forEach((value, n) => {
      const ariaLabel = this.placeName(index, n);
      line.insertCell().append(Object.assign(document.createElement("input"), { value, ariaLabel, spellcheck: false }));
    });
    line.append(copyOf("row-end-template"));
    return line;
  }

  placeName(row, column) {
    const place = { column: this.fixed[column] || this.columns[column].name || column + 1, row: row + 1 };
    return form.dataset.cell.replace(/\{(\w+)\}/g, (_, name) => place[name]);
  }

  // The row of the headings is -1.
  placeOf(control) {
    const cell = control.closest("td, th");
    return [cell.parentElement.rowIndex - 1, cell.cellIndex];
  }

  fieldAt(row, column) {
    this.drawUpTo(row + 1);
    return this.table.rows[row + 1]?.cells[column]?.querySelector("input");
  }

  typed(control) {
    const [row, column] = this.placeOf(control);
    if (row >= 0) this.rows[row][column] = control.value;
    else if (control.matches("select")) this.columns[column].type = control.value || null;
    else this.columns[column].name = control.value.trim();
  }

  clicked(button) {
    const { add, remove } = button?.dataset ?? {};
    if (!add && !remove) return;
    let [row, column] = remove ? this.placeOf(button) : [this.rows.length, this.columns.length];
    if (add === "row") this.grow(row + 1, 0);
    if (add === "column") this.grow(0, column + 1);
    if (remove === "row") this.rows.splice(row, 1);
    if (remove === "column") for (const cells of [this.columns, ...this.rows]) cells.splice(column, 1);
    isChanged = true;
    this.draw();
    [row, column] = (add ?? remove) === "row" ? [row, 0] : [-1, column];
    this.fieldAt(Math.min(row, this.rows.length - 1), Math.min(column, this.columns.length - 1)).focus();
  }

  moved(event) {
    const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.isComposing || !event.target.matches("input")) return;
    event.preventDefault();
    const [row, column] = this.placeOf(event.target);
    if (event.key === "Enter" && row + 1 === this.rows.length) {
      this.grow(row + 2, 0);
      this.draw();
    }
    this.fieldAt(row + step, column)?.focus();
  }

  pasted(event) {
    const text = event.clipboardData.getData("text/plain");
    if (!event.target.matches("input") || !/[\t\r\n]/.test(text)) return;
    event.preventDefault();
    const [top, left] = this.placeOf(event.target);
    // A field holds one line, so a cell with more goes in quotes.
    const lines = pastedCells(text).map((cells) => cells.map((cell) => (cell.includes("\n") ? JSON.stringify(cell) : cell)));
    const right = left + lines.reduce((most, cells) => Math.max(most, cells.length), 0);
    if (top + lines.length > mostRows || right > mostColumns) return refuse(form.dataset.tooLarge);
    if (this.fixed.length && right > this.fixed.length) return refuse(form.dataset.tooWide);
    const names = top < 0 ? lines.shift().map((name) => name.trim()) : [];
    const types = new Map(this.columns.map(({ name, type }) => [name, type]));
    // Cells with their headings, in the first column, are the whole table.
    if (top < 0 && !left) Object.assign(this, { columns: [], rows: [] });
    const first = Math.max(top, 0);
    this.grow(first + lines.length, right);
    names.forEach((name, n) => (this.columns[left + n] = { name, type: types.get(name) ?? null }));
    lines.forEach((cells, down) => this.rows[first + down].splice(left, cells.length, ...cells));
    isChanged = true;
    this.draw();
    this.fieldAt(top, left).focus();
  }
}

function headingOf({ name, type }) {
  const heading = copyOf("heading-template");
  heading.querySelector("input").value = name;
  heading.querySelector("select").value = type ?? "";
  return heading;
}

const shown = new Map([...form.querySelectorAll("[data-grid]")].map((element) => [element.dataset.grid, new Grid(element)]));

form.addEventListener("input", ({ target }) => {
  isChanged = true;
  target.ariaInvalid = null;
});

form.addEventListener("htmx:configRequest", ({ detail }) => {
  for (const [name, { columns, rows }] of shown) detail.formData.set(name, JSON.stringify({ columns, rows }));
});
// A save that succeeds leaves the page, which must not be asked about.
form.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  isChanged &&= !detail.xhr.getResponseHeader("HX-Redirect");
});
addEventListener("beforeunload", (event) => isChanged && event.preventDefault());

// Each mistake says where it is, and its field is marked.
form.addEventListener("htmx:afterSettle", () => {
  for (const field of form.querySelectorAll("[aria-invalid]")) field.ariaInvalid = null;
  for (const mistake of form.querySelectorAll("#refusal [data-field]")) {
    const { field, row, column } = mistake.dataset;
    const grid = shown.get(field);
    const control = grid ? row && grid.fieldAt(+row, +column) : form.elements[field];
    const place = [(grid?.element ?? control)?.dataset.label, row && grid.placeName(+row, +column)].filter(Boolean);
    if (place.length) mistake.prepend(`${place.join(" › ")} › `);
    if (control) control.ariaInvalid = true;
  }
  byId("refusal").scrollIntoView({ block: "center" });
});
