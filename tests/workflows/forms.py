"""A form, as a browser would fill it in and send it."""

from html.parser import HTMLParser

from django.urls import reverse

from macroportal.warehouse.sql.values import Value
from tests.clients import signed_in


class Fields(HTMLParser):
    """What a browser would send for a page's fields."""

    def __init__(self, response):
        super().__init__()
        self.sent, self._name, self._in_text = {}, None, False
        self.feed(response.text.partition('id="fields"')[2].partition("</form>")[0])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._name = given.get("name", self._name)
        self._in_text = tag == "textarea"
        if tag == "input" and given.get("type") not in ("checkbox", "radio"):
            self.sent[self._name] = given.get("value", "").replace("\n", "").replace("\r", "")
        elif tag == "input" and "checked" in given:
            self.sent[self._name] = given["value"] if given["type"] == "radio" else "on"
        elif tag == "option" and ("selected" in given or self._name not in self.sent):
            self.sent[self._name] = given["value"]

    def handle_data(self, data):
        if self._in_text:
            lines = data.removeprefix("\n").replace("\r\n", "\n")
            self.sent[self._name], self._in_text = lines.replace("\n", "\r\n"), False


class Form:
    def __init__(self, shop, view, *parts, search="", user=None, language="en"):
        self.client = signed_in(user or shop.user, language)
        self.url = reverse(view, args=[shop.project.slug, *parts]) + search
        self._show(self.client.get(self.url))

    def _show(self, response):
        assert response.status_code == 200
        self.text, self.fields = response.text, Fields(response).sent

    def press(self, action, typed=()):
        self._show(self.client.post(self.url, self.fields | dict(typed) | {"action": action}))

    def save(self, typed=()):
        """Whether it was accepted."""
        response = self.client.post(self.url, self.fields | dict(typed))
        if response.status_code != 302:
            self._show(response)
        return response.status_code == 302

    def fill(self, name, value):
        """Only through the fields and buttons that the page has."""
        if isinstance(value, dict):
            for key, inner in value.items():
                self.fill(f"{name}.{key}".lstrip("."), inner)
        elif isinstance(value, list):
            for index, inner in enumerate(value):
                if str(index) not in self.fields[name].split():
                    assert f'value="add {name}"' in self.text
                    self.press(f"add {name}")
                self.fill(f"{name}.{index}", inner)
        else:
            assert name in self.fields
            self.fields[name] = str(value)
            if f"{name}.type" in self.fields and not isinstance(value, str):
                self.fields[f"{name}.type"] = Value.from_json(value).type_name
            if name == "macro":
                self.press("choose")

    def error_of(self, name):
        notes = self.text.partition(f'id="field-{name.replace(".", "-")}--notes"')[2]
        return notes.partition("</div>")[0].partition('class="field-error">')[2]
