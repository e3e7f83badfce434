"""Uses a report.html in Chromium as a reader would, and prints what it saw.

Arguments: Chromium, the page, and the names of some of the functions below. Screenshots go beside the page.
"""

import json
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM, PAGE = sys.argv[1], Path(sys.argv[2]).resolve()
PHONE = {"width": 390, "height": 720}
FLAGS = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
complaints = []


def visit(browser, **options):
    page = browser.new_page(**options)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: request.resource_type == "document" or complaints.append(request.url))
    page.goto(PAGE.as_uri())
    return page


def shoot(page, name, **options):
    return page.screenshot(path=PAGE.with_name(f"{name}.png"), **options)


def picture(page):
    return page.evaluate("document.querySelector('#world canvas').toDataURL()")


def shown_detail(page):
    return [it.is_visible() for it in page.locator("#detail .pair").all()].index(True)


def controls(browser):
    page = visit(browser)
    page.check("#more")

    def sorted_by(name):
        heading = page.locator(f"thead th:has(code:text-is('{name}'))")
        heading.click()
        return page.locator(f"tbody td:nth-child({heading.evaluate('it => it.cellIndex') + 1})").all_inner_texts()

    seen = {"name": page.inner_text("h1"), "rising": sorted_by("peers"), "falling": sorted_by("peers")}
    seen["uplinks"] = sorted_by("network.uplink")
    seen["details"] = [shown_detail(page)]
    page.select_option("#place", index=0)
    seen["details"].append(shown_detail(page))
    first = picture(page)
    page.click("#play")
    page.wait_for_selector("#clock:not(:text-is('0.0 s'))")
    page.click("#play")
    paused = picture(page)
    page.wait_for_timeout(600)
    seen["playing"] = {"moved": paused != first, "stopped": picture(page) == paused}
    page.fill("#scrub", "0")
    seen["scrubbed_back"] = picture(page) == first
    return seen


def back(browser):
    """Whether each control agrees with what is shown, after another page and Back."""
    page = visit(browser)
    page.select_option("#place", index=0)
    page.select_option("#scene", index=1)
    page.fill("#scrub", "3")
    page.check("#more")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(300)
    shown = picture(page)
    page.dispatch_event("#scene", "change")
    return {
        "place": page.evaluate("place.selectedIndex") == shown_detail(page),
        "world": picture(page) == shown,
        "columns": page.is_checked("#more") == page.locator(".more").first.is_visible(),
    }


def phone(browser):
    page = visit(browser, viewport=PHONE)
    shoot(page, "phone-top")

    def is_in_view(cell):
        box, frame = cell.bounding_box(), page.locator(".scroll").bounding_box()
        return frame["x"] <= box["x"] and box["x"] + box["width"] <= frame["x"] + frame["width"]

    verdict, row = page.locator("header .tag").bounding_box(), page.locator("tbody tr").first
    smallest = """Math.min(...[...document.querySelectorAll('#figures text')].map(
        it => it.getAttribute('font-size') * Math.hypot(it.getScreenCTM().a, it.getScreenCTM().b)))"""
    seen = {
        "answer_on_first_screen": verdict["y"] + verdict["height"] <= PHONE["height"],
        "type_is_12_px": page.evaluate(smallest) >= 12,
        "label_beside_number": is_in_view(row.locator("th")) and is_in_view(row.locator("td").first),
    }
    page.check("#more")
    page.locator(".scroll").evaluate("it => { it.scrollIntoView(); it.scrollLeft = 1500; }")
    shoot(page, "phone-table")
    seen["label_stays"] = is_in_view(row.locator("th")) and not is_in_view(row.locator("td").first)
    seen["says_it_scrolls"] = page.is_visible("#sideways")
    seen["overflows"] = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return seen


def table(browser):
    """Whether the rows' labels or the screen's edges hide a part of the table that the reader needs."""
    page = visit(browser, viewport=PHONE)
    page.check("#more")
    headings = page.locator("#points thead th")

    def is_clear(cell):
        box, label = cell.bounding_box(), headings.first.bounding_box()
        return label["x"] + label["width"] - 1 <= box["x"] and box["x"] + box["width"] <= PHONE["width"]

    page.locator("#points tbody tr").last.evaluate("it => it.scrollIntoView({ block: 'end' })")
    seen = {"headings_stay": headings.first.bounding_box()["y"] >= 0, "hidden_when_focused": []}
    headings.last.locator("button").focus()
    for heading in reversed(headings.all()[1:-1]):
        page.keyboard.press("Shift+Tab")
        if not is_clear(heading):
            seen["hidden_when_focused"].append(heading.inner_text())
    note = page.locator("td.note").last
    note.evaluate("it => it.scrollIntoView({ block: 'nearest', inline: 'end' })")
    shoot(page, "phone-note")
    seen["note_fits"] = is_clear(note) and len(note.inner_text()) > 50
    return seen


def colours(browser):
    """Of the page's ground, and whether the watched peer stands out from the ground of its picture."""

    def lightness(page, element, share):
        page.locator(element).first.scroll_into_view_if_needed()
        box = page.locator(element).first.bounding_box()
        clip = {"x": box["x"] + box["width"] * share, "y": box["y"] + box["height"] * share, "width": 1, "height": 1}
        decode = """async (bytes) => {
            const pen = new OffscreenCanvas(1, 1).getContext('2d');
            pen.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0);
            return pen.getImageData(0, 0, 1, 1).data[1];
        }"""
        return page.evaluate(decode, list(page.screenshot(clip=clip)))

    seen = {}
    for scheme in ["light", "dark"]:
        for forced in ["none", "active"]:
            page = visit(browser, color_scheme=scheme, forced_colors=forced)
            node, ground = (lightness(page, "#key canvas", share) for share in [0.5, 0.1])
            seen[f"{scheme}, forced {forced}"] = {
                "is_dark": [lightness(page, it, 0.01) < 128 for it in ["header", "#figures svg"]],
                "node_shows": abs(node - ground) > 150,
            }
            shoot(page, f"{scheme}-forced-{forced}", full_page=True)
    return seen


def paper(browser):
    """What A4 lacks of the table with all columns, and of the settings."""
    page = visit(browser, color_scheme="dark")
    page.check("#more")
    wanted = page.locator("thead code").all_inner_texts() + page.locator("tbody td").all_inner_texts()
    wanted += page.locator("details pre").text_content().splitlines()
    page.pdf(path=PAGE.with_name("printed.pdf"), format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", PAGE.with_name("printed.pdf"), "-"], text=True)
    text = "".join(text.split())
    return {"has_much": len(wanted) > 300, "lacks": [it for it in wanted if "".join(it.split()) not in text]}


def health(browser):
    page = visit(browser, viewport={"width": 1100, "height": 900})
    shoot(page, "health", full_page=True)
    links = [it.get_attribute("href") for it in page.locator("a[href^='#']").all()]
    return {
        "texts": [page.inner_text(it) for it in ["#answer", "header .tag", "#verdict", "#health .wide"]],
        "statuses": page.locator("td.status").all_inner_texts(),
        "dead_links": [it for it in links if page.locator(it).count() != 1],
    }


def forbidden(browser):
    """The page forbids every request, so one that it tried would have shown in the console."""
    page = visit(browser)
    with page.expect_console_message():
        page.evaluate("document.body.append(Object.assign(new Image(), { src: 'none.png' }))")
    found = any("none.png" in it for it in complaints)
    page.close()
    complaints[:] = [it for it in complaints if "none.png" not in it]
    return found


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
    results = {name: globals()[name](chromium) for name in sys.argv[3:]}
print(json.dumps({**results, "complaints": complaints}))
