// Keeps what the reader has opened, typed and filtered while a page is redrawn in place.

const toggled = new WeakSet();

document.addEventListener("click", ({ target }) => {
  const summary = target.closest("summary");
  if (summary) toggled.add(summary.parentElement);
});

// The server may open a section, such as that of a step that has just failed, but never close one.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element, change) =>
  name !== "open" || (change !== "remove" && !toggled.has(element));
Idiomorph.defaults.ignoreActiveValue = true;

// A poll that left before a filter changed would bring the old list back.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig.elt.id !== "poll") return;
  if (new URL(detail.xhr.responseURL).search !== location.search) detail.shouldSwap = false;
});
