"""A member who reads a project's pages."""

import html
import re

from django.urls import reverse
from django.utils.html import strip_tags

from tests.clients import signed_in


class Reader:
    def __init__(self, shop):
        self.slug, self.client = shop.project.slug, signed_in(shop.user)

    def links(self, address, pattern):
        page = self.client.get(address).text
        return [html.unescape(link) for link in re.findall(f'href="([^"]*{pattern}[^"]*)"', page)]

    def explanations(self, table, asked=""):
        return self.links(reverse("table_rows", args=[self.slug, table]) + asked, "/allocation/")

    def text(self, address):
        page = self.client.get(address).text.partition("<main")[2].replace("><", "> <")
        return " ".join(html.unescape(strip_tags(page)).split())
