"""Screenshots side by side, so that every page can be looked over quickly."""

from base64 import b64encode
from html import escape

# By the window's width: pictures to a row, rows to a sheet, and the most of a page that is shown.
SHEETS = {390: (5, 2, 1000), 1000: (2, 3, 640)}


def picture(page):
    width = page.viewport_size["width"]
    area = {"x": 0, "y": 0, "width": width, "height": SHEETS[width][2]}
    return page.screenshot(full_page=True, clip=area, type="jpeg")


def write(browser, folder, language, width, pictures):
    """`pictures` are by address."""
    across, down, _ = SHEETS[width]
    figures = [
        f"<div style='width: {width}px; overflow: hidden; white-space: nowrap'>"
        f"{escape(address[-55:])}<br>"
        f"<img src='data:image/jpeg;base64,{b64encode(image).decode()}'></div>"
        for address, image in pictures.items()
    ]
    body = "<body style='display: flex; flex-wrap: wrap; gap: 8px; margin: 0; background: #fc6'>"
    with browser.new_page(viewport={"width": across * (width + 8), "height": 100}) as sheet:
        for number, first in enumerate(range(0, len(figures), across * down), 1):
            sheet.set_content(body + "".join(figures[first : first + across * down]))
            sheet.screenshot(path=f"{folder}/{language}-{width}-{number:02}.png", full_page=True)
