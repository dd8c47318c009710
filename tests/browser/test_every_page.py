"""Each page, with long names. The `page` fixture fails on any console error.

PAGES=pattern keeps to the addresses that match. SHEETS=folder writes contact sheets there.
"""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import contact_sheets, site
from tests.browser.actions import serious_findings, set_language, sign_in
from tests.server import new_server

LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
WIDTHS = (1000, 390)


@pytest.fixture(scope="module")
def server(postgres_url, tmp_path_factory):
    """Its own, so that the admin's lists hold nothing of other tests."""
    with new_server(postgres_url, tmp_path_factory.mktemp("pages")) as started:
        yield started


@pytest.fixture(scope="module")
def account(server):
    return server.user("marie-christine.delacroix-fontaine", admin=True)


@pytest.fixture(scope="module")
def addresses(browser, server, account):
    with browser.new_page(locale="en-GB") as page:
        sign_in(page, server, account)
        examples = site.load_demo(page, server, account)
        found = [*site.addresses(examples), *site.admin_addresses(page, server)]
        found.append(site.allocation_address(page, server, examples))
    return [address for address in found if re.search(os.environ.get("PAGES", ""), address)]


def test_every_page_is_accessible(page, server, account, addresses):
    sign_in(page, server, account)
    findings = {}
    for address in addresses:
        site.visit(page, server, address)
        findings[address] = serious_findings(page)
    assert {address: found for address, found in findings.items() if found} == {}


@pytest.mark.parametrize("language", ["en", "fr"])
def test_every_page_fits_a_phone_and_half_a_screen(
    language, browser, page, server, account, addresses
):
    sign_in(page, server, account)
    set_language(page, server, language)
    folder, faults, pictures = os.environ.get("SHEETS"), [], {width: {} for width in WIDTHS}
    for address in addresses:
        site.visit(page, server, address)
        expect(page.locator("html")).to_have_attribute("lang", language)
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 640})
            faults += [f"{address} at {width}: {fault}" for fault in page.evaluate(LAYOUT_FAULTS)]
            if folder:
                pictures[width][address] = contact_sheets.pictures_of(page)
    for width in WIDTHS:
        contact_sheets.write(browser, folder, language, width, pictures[width])
    assert not faults, "\n".join(faults)


def test_the_api_reference_is_accessible(page, server):
    page.goto(f"{server.url}/api/v1/docs/")
    expect(page).to_have_title("API reference · macroportal")
    page.get_by_text("Put workflow").click()
    expect(page.get_by_text("If-Match").first).to_be_visible()
    assert serious_findings(page) == []
    page.set_viewport_size({"width": 390, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
