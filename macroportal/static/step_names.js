// The tables, columns and variables that a field can name, given what the form holds now.

export const known = JSON.parse(document.getElementById("suggestions").textContent);
export const words = document.getElementById("lists").dataset;

const form = document.getElementById("definition");
const values = (selector) => [...form.querySelectorAll(selector)].map((input) => input.value);
const columnsIn = (table) => (Object.hasOwn(known.tables, table) ? known.tables[table] : []);
const distinct = (names) => [...new Set(names)].filter(Boolean);

// Those of the tables that earlier steps will make take a moment to work out.
if (words.columns) {
  fetch(words.columns)
    .then((response) => response.json())
    .then((tables) => Object.assign(known.tables, tables))
    .then(() => document.activeElement.dispatchEvent(new Event("focusin", { bubbles: true })))
    .catch(() => {});
}

// In an Extract, a field may name the formulas above it, and those below the totals may name them too.
function madeAbove(field) {
  if (form.elements.type?.value !== "extract") return [];
  const lists = field.name.startsWith("aggregates.") ? ["computed"] : ["computed", "aggregates"];
  const names = lists.flatMap((list) => [...form.querySelectorAll(`[name^='${list}.'][name$='.name']`)]);
  // A row that holds the field gives a further flag.
  const isAbove = (input) => input.closest(".list-row").compareDocumentPosition(field) === Node.DOCUMENT_POSITION_FOLLOWING;
  return names.filter(isAbove).map((input) => input.value);
}

// The columns of the field's own table, or else of the tables that the form or its SQL reads.
export function columnsFor(field) {
  const own = field.dataset.columnsOf;
  const mentioned = Object.keys(known.tables).filter((table) => field.value.includes(table));
  const tables = own ? [form.elements[own].value] : [...values("[data-source]"), ...mentioned];
  const anywhere = !tables.length && field.dataset.sql ? Object.keys(known.tables) : tables;
  return distinct([...anywhere.flatMap(columnsIn), ...madeAbove(field)]);
}

function driverColumns() {
  const sources = form.querySelectorAll("[name^='driver.columns.'][name$='.source']");
  const renamed = (input) => form.elements[input.name.replace(/source$/, "target")].value;
  const chosen = distinct([...sources].map((input) => renamed(input) || input.value));
  const names = chosen.length ? chosen : columnsIn(form.elements["driver.table"]?.value);
  // Braces cannot hold these, or would take the end for a date format: such a column is renamed first.
  return names.filter((name) => !/[{}\n]|^[\p{L}\p{N}_]+:.*%./u.test(name));
}

export function variablesFor(field) {
  if (!/^(inputs|outputs|variables)\./.test(field.name)) return known.variables;
  const ports = [...form.querySelectorAll("[data-variable]")].map((row) => row.dataset.variable);
  const own = field.name.endsWith(".value") ? [] : ports;
  return distinct([...driverColumns(), ...own, ...known.variables]);
}
