// The outside tables in the form of an Import query step.

const form = document.getElementById("definition");

form.addEventListener("change", ({ target }) => {
  if (target.name === "connection" && document.getElementById("outside")?.open) htmx.trigger("#outside-tables", "browse");
});

form.addEventListener("click", ({ target }) => {
  const query = target.closest("[data-query]")?.dataset.query;
  if (!query) return;
  form.elements.query.value = query;
  form.elements.query.dispatchEvent(new Event("input"));
  form.elements.query.labels[0].click();
});
