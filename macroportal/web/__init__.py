"""What pages and API views share.

Views
    `responses.render_page(request, template, context, "listing")` renders the page, or only its
    `{% partialdef listing inline %}` when HTMX targets `#listing`.
    `responses.finish(request, url, "Saved.")` ends a change: it redirects, from a dialog too, and
    shows a toast. `responses.with_toast(response, text)` shows one without leaving the page.
    `with errors.problems_on(form): ...` puts a `Problem` or an `Invalid` on the form; render the
    form again with status 200. A `Problem` that escapes becomes an error page, or a toast.
    `listing.search_text(request)` and `listing.page_of(request, items)` read `?q=` and `?page=`.
    `notation.typed_value(kind, text)` reads a value that was typed in the local format, and
    `shown_value(value)` writes one for a field. Such a form includes `web/notation.html`.
    In URLs, `<name:name>` (pages) and `<text:name>` (API) take a name with any character; import
    `converters` first. Link to a table with `{% url "table_rows" project.slug name %}`,
    and to the page itself with `request.path|urlencode`.

API
    Views derive from `endpoints.Endpoint`, whose `page_of(items, serializer)` answers a list;
    `endpoints.validated(serializer, data)` reads input; `errors.at_field` gives a path to errors.
    `parsers.parse_json(text)` reads JSON that came as a form field. `schema.errors(403, 404)` gives
    `extend_schema` the error responses. `responses.as_attachment` makes a download safe.

Templates, after `{% load i18n web %}`
    Extend `projects/base.html`, with `project` in the context: blocks `title`, `head` (styles and
    scripts), `content`, and `tabs`, to mark one: `{% block tabs %}{% include "projects/tabs.html"
    with tab="runs" %}{% endblock %}`. By default the path's third segment names the tab.
    `{% icon "plus" %}` draws a symbol of `static/vendor/tabler-icons/sprite.svg`.
    `{% repeated "name.html" slug=... %}` includes a template that sees only those values, and is
    rendered once for each set of them.
    `{% field form.name %}` draws one field (`css=`, `hide_label=True`); `web/form.html` draws the
    CSRF token, the errors and every field of `form`; `web/form_errors.html` the general errors.
    `web/search.html` (with `label=`) and `web/pager.html` (with `page`) replace `#listing`,
    which is the outer element of the partial.
    `web/empty.html` (with `symbol=`, `heading=`, `text=`) is an empty state.
    Filters: `message` (a `Message` or its JSON), `duration`, `number` (grouped, exact), `local`
    (any value), `moment` (a time, in the browser's zone).

Dialogs
    `<button hx-get="URL" hx-target="#dialog">` opens the template of that URL's view, which extends
    `web/dialog.html`: blocks `heading`, `body` (by default `form`), `submit` (the button's label),
    `tone` (`danger`), `size` (`wide`) and `footer`. It posts to its own URL, and is a whole page
    when opened directly. `data-close` on a button closes it. For a question, a form and one action,
    `dialogs.ask(request, Question(...), act, FormClass, project=project)` is the whole view.

Styles, in `static/app.css`, beside Tabler's
    `toolbar` (a page's heading row, with `toolbar-actions`), `card` around `table`, `num` (an
    aligned number), `row-actions`, `split` (a list with a panel on its right), `facts` (a `dl`),
    `state state-succeeded` (and the other states), `tag`, `code-block`, `icon-button`,
    `callout` (`callout-error`, `callout-warning`), `named` (an icon and a name), `crumbs`, `menu`,
    `data-grid` inside `grid-scroll`, and the `--mp-*` colours.
    `data-bs-theme` on `<html>` says `light` or `dark`.

Behaviours, in `static/web.js`
    `data-copy="#id"` on a button copies that field. `data-submit-on-change` on a form submits it.
"""
