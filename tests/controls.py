"""What a page offers to press or follow."""

from html.parser import HTMLParser
from urllib.parse import urljoin


class Controls(HTMLParser):
    """The method and the address of each link, usable form and HTMX request of a page."""

    def __init__(self, url, html):
        super().__init__()
        self.url, self.found, self.form, self.disabled = url, [], [], []
        self.feed(html)

    def handle_starttag(self, tag, pairs):
        has = dict(pairs)
        targets = [(verb, has[f"hx-{verb}"]) for verb in ("get", "post") if f"hx-{verb}" in has]
        if tag == "form":
            self.form, targets = targets or [(has.get("method", "get"), has.get("action", ""))], []
        elif tag == "fieldset":
            self.disabled.append("disabled" in has)
        elif tag == "a" and "href" in has:
            targets.append(("get", has["href"]))
        elif tag in ("button", "input", "select", "textarea"):
            if "disabled" in has or any(self.disabled):
                return
            if has.get("type") not in ("hidden", "button"):
                targets += [("post", has["formaction"])] if "formaction" in has else self.form
        self.found += [(method, urljoin(self.url, address)) for method, address in targets]

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = []
        elif tag == "fieldset":
            self.disabled.pop()
