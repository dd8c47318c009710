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

const changedSinceSent = new WeakSet();
document.addEventListener("change", ({ target }) => target.form && changedSinceSent.add(target.form), true);
document.addEventListener("htmx:beforeSend", ({ target }) => changedSinceSent.delete(target));

// Ignore a response requested before a filter or a field changed: it would undo the change.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const asker = detail.requestConfig.elt;
  const oldPoll = asker.id === "poll" && new URL(detail.xhr.responseURL).search !== location.search;
  const oldPreview = asker.id === "importing" && changedSinceSent.has(asker);
  if (oldPoll || oldPreview) detail.shouldSwap = false;
});
