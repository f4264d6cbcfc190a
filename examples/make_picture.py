"""Remake docs/report.png from reports/waves.html, with Chromium: python examples/make_picture.py"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
# The advice, the start of the verdict, and one factor's figures fit on a screen.
EXCERPT = """
section:not(#advice, #verdict, [id^="levels-"]), #verdict dl div:nth-child(n + 4), .terms, .table, details,
footer, figure:is([id*="-tree-"], [id*="-correlation-"]) { display: none }
body { padding: 1.5rem }
"""

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 900, "height": 600}, offline=True)
        page.goto((ROOT / "reports" / "waves.html").as_uri())
        page.add_style_tag(content=EXCERPT)
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(ROOT / "docs" / "report.png", optimize=True)
