"""Real browsers, and a page that may fetch nothing and raise nothing."""

from contextlib import contextmanager

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


def launch(playwright, name, program):
    if name == "firefox":
        return playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox", "firefox-esr"))
    return playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=QUIET)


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
    """Whole, and with nothing on top of its middle."""
    return page.locator(selector).first.evaluate(
        """(one) => {
            const at = one.getBoundingClientRect();
            const inside = at.top >= 0 && at.left >= 0 && at.bottom <= innerHeight && at.right <= innerWidth;
            return inside && one.contains(document.elementFromPoint(at.x + at.width / 2, at.y + at.height / 2));
        }"""
    )
