// Hides the fields of a step's form that do not go with what is chosen beside them.
// A field that holds something stays, so that nothing unseen is saved or refused.

const form = document.getElementById("definition");

function goesWithChoice(field) {
  const chosen = form.elements[field.dataset.shownIf].value;
  // With no choices listed, the other field is a list, and holds the keys of its rows.
  return "choices" in field.dataset ? field.dataset.choices.split(" ").includes(chosen) : chosen !== "";
}

const isInUse = (field) =>
  field.hasAttribute("aria-invalid") || (field.options ? field.selectedIndex > 0 : field.value !== "");

function update() {
  for (const field of form.querySelectorAll("[data-shown-if]")) {
    field.closest(".control").hidden = !goesWithChoice(field) && !isInUse(field);
  }
}

form.addEventListener("change", update);
form.addEventListener("htmx:afterSwap", update);
form.addEventListener("htmx:afterSettle", update);
update();
