// Adds, moves and removes the rows of the port editor in place, so that nothing typed is redrawn.

const on = (name, listener) => document.addEventListener(name, listener);
const unsaved = () => document.querySelector("#ports[data-unsaved]");
let lastKey = Date.now();

function add(template, list, owner) {
  const blank = document.getElementById(template).innerHTML;
  list.insertAdjacentHTML("beforeend", blank.replaceAll("__key__", `n${++lastKey}`).replaceAll("__owner__", owner));
  list.lastElementChild.querySelector("input[type=text]").focus();
}

const actions = {
  "add-port": () => add("blank-port", document.querySelector(".port-list")),
  "add-column": (row) => add("blank-column", row.querySelector(".port-columns"), row.dataset.row),
  // The neighbour is what moves, so that the focus stays on the button.
  up: (row) => row.previousElementSibling && row.after(row.previousElementSibling),
  down: (row) => row.nextElementSibling && row.before(row.nextElementSibling),
  remove: (row) => {
    const next = row.parentElement.closest(".port")?.querySelector(".port-add-column");
    (next ?? document.querySelector("#add-port")).focus({ preventScroll: true });
    row.remove();
  },
};

on("click", ({ target }) => {
  const action = actions[target.closest("[data-row-action]")?.dataset.rowAction];
  if (!action) return;
  target.closest("form").toggleAttribute("data-unsaved", true);
  action(target.closest("[data-row]"));
});

on("input", ({ target }) => target.closest("#ports")?.toggleAttribute("data-unsaved", true));

// Saving redraws the panel, which should stay where it was, or else show the first error.
let scrolled = 0;
on("htmx:beforeSwap", () => (scrolled = document.querySelector("#details")?.scrollTop));
on("htmx:afterSwap", ({ target }) => {
  if (target.id !== "details") return;
  target.scrollTop = scrolled;
  target.querySelector("[aria-invalid], .port > .field-error, .carry, .stale")?.focus();
});

on("htmx:confirm", (event) => {
  const leaving = event.detail.target?.id === "workflows";
  if (leaving && unsaved() && !confirm(unsaved().dataset.discard)) event.preventDefault();
});
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
