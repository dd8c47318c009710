// Ace over a textarea, which stays the field that is sent.

import { columnsFor, known, variablesFor, words } from "./step_names.js";

// Keywords are suggested too, so that Enter never completes one into a longer name.
const KEYWORDS = `select from where group order by having join left inner on as and or not null is in
  case when then else end distinct union all limit with sum count min max avg coalesce`.split(/\s+/);
const RESERVED = /^(group|order|select|from|where|table|user|end|desc|default|to|all|limit|check|column)$/;

const quoted = (name) =>
  /^[a-z_][a-z0-9_]*$/.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`;

function completer(field) {
  return {
    identifierRegexps: [/[\p{L}\p{N}_{]/u],
    triggerCharacters: ["{"],
    getCompletions(editor, session, position, prefix, done) {
      const inQuotes = session.getLine(position.row).slice(0, position.column).split('"').length % 2 === 0;
      const offer = (meta, score) => (name) => ({ caption: name, value: inQuotes ? name : quoted(name), meta, score });
      const variable = (name) => ({ caption: prefix.startsWith("{") ? `{${name}}` : name, value: `{${name}}`, meta: words.variable, score: 2 });
      const ofProject = [...columnsFor(field).map(offer(words.column, 4)), ...Object.keys(known.tables).map(offer(words.table, 3))];
      done(null, [
        ...("outside" in field.dataset ? [] : ofProject),
        ...variablesFor(field).map(variable),
        ...KEYWORDS.map((value) => ({ value, score: 1 })),
      ]);
    },
  };
}

export function attachEditor(field) {
  const long = field.dataset.sql === "long";
  const label = field.labels[0];
  const host = document.createElement("div");
  field.after(host);
  const editor = ace.edit(host, {
    value: field.value,
    mode: "ace/mode/sql",
    useWorker: false,
    newLineMode: "unix",
    readOnly: field.matches(":disabled"),
    minLines: long ? 10 : 1,
    maxLines: long ? 30 : 6,
    wrap: true,
    tabSize: 2,
    showGutter: long,
    showFoldWidgets: false,
    showPrintMargin: false,
    highlightActiveLine: false,
    behavioursEnabled: false,
    fontSize: "13px",
    fontFamily: "var(--tblr-font-monospace)",
  });
  const completers = [completer(field)];
  editor.setOptions({ enableBasicAutocompletion: completers, enableLiveAutocompletion: completers });
  ace.require("ace/autocomplete").Autocomplete.for(editor).exactMatch = true;
  editor.renderer.setScrollMargin(7, 7);
  editor.renderer.setPadding(9);
  // Tab leaves the editor like any field, and the other commands need files that we do not ship.
  editor.commands.removeCommands(["indent", "outdent", "find", "replace", "findnext", "findprevious",
    "showSettingsMenu", "openCommandPalette", "gotoline", "goToNextError", "goToPreviousError"]);
  host.classList.add("sql-editor");
  host.classList.toggle("sql-invalid", field.hasAttribute("aria-invalid"));

  const input = editor.textInput.getElement();
  input.setAttribute("aria-label", `${label.textContent} (${words.editor})`);
  for (const name of ["aria-describedby", "aria-invalid"]) {
    if (field.hasAttribute(name)) input.setAttribute(name, field.getAttribute(name));
  }
  field.classList.add("visually-hidden");
  field.tabIndex = -1;
  field.ariaHidden = "true";
  label.addEventListener("click", (event) => {
    event.preventDefault();
    editor.focus();
  });

  let announced = field.value;
  editor.on("change", () => (field.value = editor.getValue()));
  editor.on("blur", () => {
    if (announced !== field.value) field.dispatchEvent(new Event("change", { bubbles: true }));
    announced = field.value;
  });
  field.addEventListener("input", () => editor.setValue(field.value, 1));
  field.addEventListener("htmx:beforeCleanupElement", () => editor.destroy());
}
