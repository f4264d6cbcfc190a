"""Open a page in Chromium or Firefox at some width, and measure what a reader would see."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from html import escape
from urllib.parse import unquote

import pytest

# The widths in pixels. That of paper is A4 within the page's margins of 10 mm.
VIEWS = {"desktop": 1280, "phone": 390, "paper": 718}

_MEASURE = """frame => {
    const page = frame.contentDocument, view = frame.contentWindow;
    const all = (selector, within = page) => [...within.querySelectorAll(selector)];
    all('details').forEach(one => one.open = true);
    const box = one => one.getBoundingClientRect(), width = page.documentElement.clientWidth;
    const outside = (a, b) => a.left < b.left - 2 || a.right > b.right + 2
        || a.top < b.top - 2 || a.bottom > b.bottom + 2;
    // The box of a text is higher than its letters.
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const figures = all('figure').map(figure => {
        const svg = figure.querySelector('svg');
        const texts = all('text', svg).filter(text => text.textContent.trim()), boxes = texts.map(box);
        const scale = box(svg).width / svg.viewBox.baseVal.width;
        const those = test => texts.filter((_, k) => test(boxes[k], k)).map(text => text.textContent);
        return [figure.id.slice(7), {
            texts: those(() => true),
            smallest: scale * Math.min(...texts.map(one => parseFloat(view.getComputedStyle(one).fontSize))),
            cut: those(own => outside(own, box(svg)) || own.right > width),
            overlapping: those((own, k) => boxes.slice(0, k).some(other => overlap(own, other))),
        }];
    });
    const cells = all('td').filter(cell => cell.textContent.trim());
    const named = cell => !cell.dataset.name || box(cell.closest('table').tHead).width
        || view.getComputedStyle(cell, '::before').content != 'none';
    return {
        figures: Object.fromEntries(figures),
        cells: cells.length,
        lost_cells: cells.filter(cell => !box(cell).width || box(cell).right > width + 1
            || cell.scrollWidth > cell.clientWidth + 1 || !named(cell)).map(cell => cell.textContent),
        overflow: page.documentElement.scrollWidth - width,
        warnings: all('#warnings li').filter(one => box(one).height).map(one => one.textContent),
    };
}"""


def _frames(pages):
    """Each page in each view, as frames of one document. Paper gets the rules for print."""
    frames = []
    for name, path in pages.items():
        page = path.read_text(encoding="utf-8")
        printed = page.replace("@media screen", "@media speech").replace("@media print", "@media all")
        for view, width in VIEWS.items():
            # Phones and paper give no room to a scroll bar.
            source = escape((printed if view == "paper" else page) + "<style>html{overflow:hidden}</style>")
            frames.append(f'<iframe name="{name} {view}" width="{width}" srcdoc="{source}"></iframe>')
    return f"""<!DOCTYPE html><meta charset="utf-8">{"".join(frames)}<script>
        onload = () => {{
            const frames = [...document.querySelectorAll('iframe')];
            window.seen = Object.fromEntries(frames.map(frame => [frame.name, ({_MEASURE})(frame)]));
            window.dump?.('\\nSEEN ' + encodeURIComponent(JSON.stringify(seen)) + '\\n');
        }};</script>"""


def _find(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on PATH")


@contextmanager
def chromium():
    path = _find("chromium", "chromium-browser", "google-chrome")
    quiet = ["background-networking", "component-update", "sync", "quic"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-{name}" for name in quiet])


def _in_chromium(file):
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        page.goto(file.as_uri(), timeout=120_000)
        return page.evaluate("seen")


def _in_firefox(file):
    """Playwright drives only its own build of Firefox, so the page prints its measures instead."""
    path, profile = _find("firefox", "firefox-esr"), file.with_name("profile")
    profile.mkdir()
    settings = {
        "browser.dom.window.dump.enabled": True,
        "network.dns.disabled": True,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
    }
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
    (profile / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--no-remote", "--profile", profile, "--window-size=400,300"]
    command += ["--screenshot", file.with_suffix(".png"), file.as_uri()]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unquote(output.partition("SEEN ")[2].partition("\n")[0]))


def measured(browser, pages, folder):
    """By "NAME VIEW", for each of the named pages and each of the `VIEWS`."""
    (file := folder / "frames.html").write_text(_frames(pages), encoding="utf-8")
    return {"chromium": _in_chromium, "firefox": _in_firefox}[browser](file)
