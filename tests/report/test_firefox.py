"""The committed page in Firefox, which Playwright drives only in a build of its own."""

import pytest
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.support.browsers import DESKTOP, IN_VIEW, PHONE
from tests.support.studies import REPOSITORY

PAGE = (REPOSITORY / "reports/index.html").as_uri()
DARK = 0


@pytest.fixture(scope="module")
def firefox(program):
    options = FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox", "firefox-esr"), True
    options.add_argument("-headless")
    options.set_preference("layout.css.prefers-color-scheme.content-override", DARK)
    with Firefox(options, FirefoxService(program("geckodriver"))) as driver:
        yield driver


def visit(firefox, address="", viewport=DESKTOP):
    firefox.get("about:blank")
    firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=viewport)
    firefox.get(PAGE + address)
    return lambda selector: firefox.find_element("css selector", selector)


def in_view(firefox, element):
    return firefox.execute_script(f"return ({IN_VIEW})(arguments[0])", element)


def test_the_first_screen_in_the_dark_and_by_keyboard(firefox):
    find = visit(firefox)
    assert all(in_view(firefox, find(part)) for part in (".headline", "#found img"))
    assert find("body").value_of_css_property("background-color") == "rgb(20, 24, 31)"
    find(".enlarge").send_keys(Keys.ENTER)
    assert find("dialog img").is_displayed()
    firefox.switch_to.active_element.send_keys(Keys.ESCAPE)
    assert not find("dialog img").is_displayed()
    assert firefox.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_link_a_reload_and_back(firefox):
    def shows(model, words):
        def is_shown(_):
            said = "return [document.querySelector('#model').value, document.querySelector('#left').innerText]"
            chosen, text = firefox.execute_script(said)
            return chosen == model and text.startswith(model) and words in " ".join(text.split())

        WebDriverWait(firefox, 20).until(is_shown)

    find = visit(firefox, "#traces?experiment=short&model=smol-360m&task=count&length=8&item=count-L8-s2026-14")
    shows("smol-360m", "7. b -> still 5 (a step is missing here)")
    Select(find("#model")).select_by_value("smol-1-7b")
    firefox.refresh()
    shows("smol-1-7b", "Its answer is")
    firefox.back()
    shows("smol-360m", "a step is missing here")


def test_phone_width(firefox):
    find = visit(firefox, "#papers", PHONE)
    assert in_view(firefox, find("#papers h2"))
    firefox.execute_script("arguments[0].scrollIntoView(); arguments[0].scrollLeft = 500", find("#papers .scroll"))
    assert in_view(firefox, find("#papers tbody th"))
    assert firefox.execute_script("return document.documentElement.scrollWidth") <= PHONE["width"]
