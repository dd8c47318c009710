"""Screenshots side by side, so that every page can be looked over quickly."""

from base64 import b64encode
from html import escape

# By the window's width: pictures to a row, rows to a sheet, and a picture's height.
SHEETS = {390: (5, 2, 1000), 1000: (2, 3, 640)}


def pictures_of(page):
    """A long page takes several."""
    width, length = page.viewport_size["width"], page.evaluate("document.body.scrollHeight")
    height = SHEETS[width][2]
    areas = [
        {"x": 0, "y": y, "width": width, "height": height} for y in range(0, length - 150, height)
    ]
    return [page.screenshot(full_page=True, clip=area, type="jpeg") for area in areas[:4]]


def write(browser, folder, language, width, pictures):
    """`pictures` are by address."""
    across, down, _ = SHEETS[width]
    figures = [
        f"<div style='width: {width}px; overflow: hidden; white-space: nowrap'>"
        f"{escape(address[-55:])}<br>"
        f"<img src='data:image/jpeg;base64,{b64encode(image).decode()}'></div>"
        for address, images in pictures.items()
        for image in images
    ]
    body = "<body style='display: flex; flex-wrap: wrap; gap: 8px; margin: 0; background: #fc6'>"
    with browser.new_page(viewport={"width": across * (width + 8), "height": 100}) as sheet:
        for number, first in enumerate(range(0, len(figures), across * down), 1):
            sheet.set_content(body + "".join(figures[first : first + across * down]))
            sheet.screenshot(path=f"{folder}/{language}-{width}-{number:02}.png", full_page=True)
