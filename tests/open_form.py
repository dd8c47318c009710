"""A form that stays open while someone else saves."""


class OpenForm:
    """It posts the values that it was last shown with, and those that are typed."""

    def __init__(self, client, url):
        self.client, self.url = client, url
        self._read(client.get(url))

    def save(self, **typed):
        """Returns the errors, by field."""
        response = self.client.post(self.url, self.values | typed)
        if response.status_code == 302:
            return {}
        self._read(response)
        return {name: " ".join(errors) for name, errors in self.form.errors.items()}

    def _read(self, response):
        self.page, context = response.text, response.context
        self.form = context["adminform"].form if "adminform" in context else context["form"]
        self.values = {field.name: field.value() for field in self.form if field.value()}
        assert 'name="opened"' in self.page
