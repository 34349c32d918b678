"""Chromium, and a page that may fetch nothing and raise nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
# Whole, and with nothing on top of its middle.
IN_VIEW = """(one) => {
    const at = one.getBoundingClientRect();
    const inside = at.top >= 0 && at.left >= 0 && at.bottom <= innerHeight && at.right <= innerWidth;
    return inside && one.contains(document.elementFromPoint(at.x + at.width / 2, at.y + at.height / 2));
}"""


@contextmanager
def chromium(program):
    """No study can run inside this, since Playwright keeps an event loop running."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=QUIET)


def apart(work):
    """Do the work on another thread, since the browser keeps an event loop running on this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


@contextmanager
def opened(browser, path, address="", viewport=DESKTOP, **options):
    page, fetched, errors = browser.new_page(viewport=viewport, **options), [], []
    page.set_default_timeout(20_000)
    page.on("request", lambda request: fetched.append(request.url.partition("#")[0]))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri() + address)
    yield page
    page.close()
    assert {url for url in fetched if not url.startswith("data:")} <= {path.as_uri()}
    assert not errors


def box(page, selector):
    return page.locator(selector).first.evaluate("(one) => one.getBoundingClientRect().toJSON()")


def in_view(page, selector):
    return page.locator(selector).first.evaluate(IN_VIEW)
