from macroportal.warehouse.sql.values import Value

URL = "/api/v1/projects/sales/variables/v/"


def test_a_value_comes_back_with_its_type_and_every_digit(project, api):
    for body, expected in [
        ('{"value": 0.12345678901234567890}', ("decimal", "0.12345678901234567890")),
        ('{"value": 2.50}', ("decimal", "2.50")),
        ('{"value": 0}', ("integer", 0)),
        ('{"value": false}', ("boolean", False)),
        ('{"value": "01"}', (None, "01")),
        ('{"value": null}', (None, None)),
        ('{"type": "date", "value": "2026-01-31"}', ("date", "2026-01-31")),
        ('{"type": "date", "value": null}', ("date", None)),
    ]:
        assert api.put(URL, body, content_type="application/json").status_code in (200, 201)
        found = api.get(URL).json()
        assert (found["type"], found["value"]) == expected


def test_a_value_that_does_not_fit_is_refused(project, api):
    assert api.put(URL, {"type": "integer", "value": 2.7}).json()["errors"][0]["path"] == "value"
    assert api.put(URL.replace("/v/", "/1v/"), {"value": 1}).json()["errors"][0]["path"] == "name"


def test_a_comma_is_a_decimal_mark_only_in_french(project, pages):
    form = {"name": "rate", "type": "decimal", "value": "1,5"}
    refused = pages.post("/projects/sales/variables/new/", form)
    assert 'value="1,5"' in refused.text
    assert "value" in refused.context["form"].errors
    pages.post("/projects/sales/variables/new/", form, headers={"Accept-Language": "fr"})
    assert project.variables.get().typed == Value("numeric", "1.5")
