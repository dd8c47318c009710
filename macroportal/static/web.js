// What every page needs beyond HTMX: dialogs, toasts, banners, the theme and local times.

const root = document.documentElement;
const on = (name, listener) => document.addEventListener(name, listener);
const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
// All that is outside an open dialog is inert and under its backdrop.
const topLayer = () => document.querySelector("dialog[open]") ?? document.body;

function toast(text, level) {
  const note = fromTemplate("toast-template");
  note.classList.add(`note-${level}`);
  note.querySelector("span").textContent = text;
  const host = topLayer();
  if (!host.querySelector(":scope > .notes")) host.append(fromTemplate("notes-template"));
  host.querySelector(":scope > .notes").replaceChildren(note);
  if (level !== "error") setTimeout(() => note.remove(), 5000);
}

function banner(id) {
  document.querySelector(".banner")?.remove();
  if (id) topLayer().append(fromTemplate(id));
}

function showLocalTimes(element) {
  const two = (number) => String(number).padStart(2, "0");
  for (const time of element.querySelectorAll("time[data-moment]")) {
    const at = new Date(time.dateTime);
    const day = [at.getFullYear(), two(at.getMonth() + 1), two(at.getDate())];
    const date = root.lang === "fr" ? day.reverse().join("/") : day.join("-");
    time.textContent = `${date} ${two(at.getHours())}:${two(at.getMinutes())}`;
    time.title = at.toLocaleString(root.lang, { dateStyle: "full", timeStyle: "long" });
  }
}

on("toast", ({ detail }) => toast(detail.text, detail.level));
on("htmx:sendError", () => banner("offline-template"));
on("htmx:timeout", () => banner("offline-template"));
on("htmx:afterRequest", ({ detail }) => detail.successful && banner(null));
on("htmx:responseError", ({ detail: { xhr } }) => {
  if (xhr.status === 401) banner("signed-out-template");
  else if (xhr.status > 500) banner("offline-template");
  else if (!xhr.getResponseHeader("HX-Trigger")) toast(document.body.dataset.refused, "error");
});

// Signing in again in another tab changes the token, so the cookie is fresher than the page.
on("htmx:configRequest", ({ detail }) => {
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (!token || detail.verb === "get") return;
  detail.headers["X-CSRFToken"] = token;
  detail.formData.delete("csrfmiddlewaretoken");
});

// The empty filters of a wide table would make an address longer than servers accept.
on("htmx:configRequest", ({ target, detail: { formData } }) => {
  if (!target.matches("[data-omit-empty]")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// A saved dialog stays on screen until the next page comes. A second click must not send it again.
on("htmx:beforeOnLoad", ({ target, detail }) => {
  const form = target.closest(".dialog form");
  if (!form || !detail.xhr.getResponseHeader("HX-Redirect")) return;
  form.inert = true;
  addEventListener("pageshow", () => (form.inert = false), { once: true });
});

// A dialog opened as a whole page shows the response in place, not in a modal over itself.
on("htmx:beforeSwap", ({ detail }) => {
  const sheet = detail.requestConfig.elt.closest("div.dialog");
  if (sheet && detail.target.id === "dialog") Object.assign(detail, { target: sheet, selectOverride: "dialog > form" });
});

on("htmx:afterSwap", ({ target }) => {
  const modal = document.querySelector("#dialog > dialog:not([open])");
  modal?.addEventListener("close", () => modal.remove());
  modal?.showModal();
  const dialog = modal ?? (target.matches("div.dialog") && target);
  if (!dialog) return;
  const control = ":is(input:not([type=hidden]), select, textarea):not([disabled], [readonly])";
  (dialog.querySelector("[aria-invalid]") ?? dialog.querySelector(control))?.focus();
});

// Sorting by a far column redraws the grid, which should stay at that column.
let scrolled = 0;
on("htmx:beforeSwap", () => (scrolled = document.querySelector("[data-keep-scroll]")?.scrollLeft));
on("htmx:afterSwap", () => document.querySelector("[data-keep-scroll]")?.scrollTo({ left: scrolled }));

on("htmx:load", ({ target }) => showLocalTimes(target));

on("click", ({ target }) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.querySelector("summary").contains(target)) menu.open = false;
  }
  if (target.closest("[data-close]")) {
    const dialog = target.closest("dialog");
    if (dialog) dialog.close();
    else history.back();
  }
  target.closest("[data-dismiss]")?.parentElement.remove();
  if (target.closest("[data-switch-theme]")) {
    root.dataset.bsTheme = root.dataset.bsTheme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.bsTheme);
  }
  const copy = target.closest("[data-copy]");
  if (copy) {
    const field = document.querySelector(copy.dataset.copy);
    field.select();
    navigator.clipboard?.writeText(field.value).then(() => toast(document.body.dataset.copied, "success"));
  }
});

on("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector("details.menu[open]")?.removeAttribute("open");
});

on("change", ({ target }) => {
  if (target.dataset.maxBytes) {
    const tooLarge = [...target.files].some((file) => file.size > Number(target.dataset.maxBytes));
    target.setCustomValidity(tooLarge ? target.dataset.tooLarge : "");
  }
  target.closest("form[data-submit-on-change]")?.requestSubmit();
});

// HTMX changes the address after the page is drawn, so the return address is read as late as possible.
on("submit", ({ target }) => {
  const next = target.querySelector("input[data-here]");
  if (next) next.value = location.pathname + location.search;
});

for (const note of document.querySelectorAll(".note-success")) setTimeout(() => note.remove(), 5000);
showLocalTimes(document);
