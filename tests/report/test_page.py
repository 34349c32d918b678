"""The page, in a real browser."""

import json

import pytest
from playwright.sync_api import sync_playwright

from cotscope.commands.score import score_replies
from cotscope.report import page as page_module

ATTACK = "</script><script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'><!--"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def recorded(tmp_path, rows):
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps({"task": "count"} | row) + "\n" for row in rows))
    score_replies(tmp_path / "replies.jsonl", tmp_path / "out", [])
    return tmp_path / "out/index.html"


@pytest.fixture(scope="module")
def opened(tmp_path_factory, program):
    slip = "1. a -> count 1\n2. b -> count 2\n3. a -> count 3\n{Result: 3}"
    rows = [
        {"condition": "cot", "input": list("bbb"), "response": "{Result: 0}"},
        {"condition": "cot", "input": list("aba"), "response": slip},
        {"condition": ATTACK, "input": list("aba"), "response": f"{ATTACK}\n{{Result: 2}}"},
        {"condition": "cot", "input": list("ab"), "response": "Hm.", "model": ATTACK},
    ]
    path, fetched, errors = recorded(tmp_path_factory.mktemp("page"), rows), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=QUIET)
        page = browser.new_page()
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]
        assert not errors


def test_the_diagnosis_comes_first_and_the_sources_are_given(opened):
    assert opened.locator("main section").first.get_attribute("id") == "diagnosis"
    assert "SHA-256" in opened.inner_text("#sources")
    assert opened.evaluate("[...document.images].every((image) => image.naturalWidth > 100) && document.images.length")


def test_filters_lead_to_an_item_under_two_conditions(opened):
    assert opened.locator("#item option").count() == 2
    opened.select_option("#outcome", "wrong")
    assert opened.locator("#item option").count() == 1
    assert opened.inner_text("#left mark") == "2. b -> count 2"
    assert "the true state after it is 1" in opened.inner_text("#left .fault")
    assert opened.inner_text("#right h3").endswith(": correct")
    assert ATTACK in opened.inner_text("#right .call > pre")
    opened.select_option("#model", ATTACK)
    assert opened.inner_text("#left h3") == "cot: unparsed"
    assert opened.evaluate("window.attacked") is None
    assert opened.locator("script").count() == 2


def test_a_large_study_is_sampled_and_says_so(tmp_path):
    rows = [
        {"input": ["a"] * (1 + index % 9), "response": "<" * 11_000, "condition": name}
        for index in range(300)
        for name in ("cot", "other")
    ]
    page = recorded(tmp_path, rows)
    assert 3_000_000 < page.stat().st_size < page_module.MAX_BYTES
    assert "of 300 items: a sample" in page.read_text("utf-8")
