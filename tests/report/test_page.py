"""The page, in Chromium."""

import json
from random import Random

import pytest
from playwright.sync_api import expect

from cotscope.commands.score import score_replies
from cotscope.report import page as page_module
from tests.support.browsers import PHONE, box, chromium, in_view, opened
from tests.support.studies import REPOSITORY

ATTACK = "</script><script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'><!--"
COMMITTED = REPOSITORY / "reports/index.html"


def recorded(tmp_path, rows):
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps({"task": "count"} | row) + "\n" for row in rows))
    score_replies(tmp_path / "replies.jsonl", tmp_path / "out", [])
    return tmp_path / "out/index.html"


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program) as launched:
        yield launched


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    slip = "Let me think.\n" * 900 + "1. a -> count 1\n2. b -> count 2\n3. a -> count 3\n{Result: 3}"
    rows = [
        {"condition": "cot", "input": list("bbb"), "response": "{Result: 0}"},
        {"condition": "cot", "input": list("aba"), "response": slip},
        {"condition": ATTACK, "input": list("aba"), "response": f"{ATTACK}\n{{Result: 2}}"},
        {"condition": "cot", "input": list("ab"), "response": "Hm.", "model": ATTACK},
    ]
    return recorded(tmp_path_factory.mktemp("page"), rows)


def test_the_first_screen_is_the_answer(browser):
    assert COMMITTED.stat().st_size < 3_000_000
    with opened(browser, COMMITTED) as page:
        first = page.inner_text("#answers")
        assert all(in_view(page, part) for part in (".answer dl", "#answers img", ".next"))
        assert [term for term in ("Δ_SUI", "cot+", "ssq", "fold") if term in first] == []
        assert page.locator("#answers img").evaluate("(image) => image.naturalWidth") > 500
        assert page.evaluate("[...document.querySelectorAll('main > section')].map((one) => one.id)")[-4:] == [
            "evidence",
            "papers",
            "traces",
            "sources",
        ]
        headings = page.locator("#papers h3").all_inner_texts()
        assert len(set(headings)) == len(headings)
        page.click("nav a[href='#papers']")
        assert in_view(page, "#papers th:text-is('Average')")


def test_a_scored_file_says_what_was_found_and_what_to_run(browser, scored):
    with opened(browser, scored) as page:
        assert "is right on 50%" in page.inner_text("#answers")
        assert in_view(page, ".next .command")
        assert "--task count --inputs" in page.inner_text(".next .command")


def test_every_link_leads_to_something_in_view(browser):
    with opened(browser, COMMITTED) as page:
        for target in set(page.evaluate("[...document.links].map((link) => link.hash.split('?')[0])")):
            page.evaluate("(target) => document.querySelector(`a[href^='${target}']`).click()", target)
            page.wait_for_function("(id) => document.querySelector(id).open !== false", arg=target)
            assert 0 <= box(page, target)["top"] < 780, target


def test_a_link_a_reload_and_back_keep_the_item_and_text_stays_text(browser, scored):
    with opened(browser, scored) as page:
        expect(page.locator("#item option")).to_have_count(2)
        page.select_option("#outcome", "wrong")
        link = page.evaluate("location.hash")
        assert ATTACK in page.inner_text("#right .call > pre")
        page.select_option("#model", ATTACK)
        expect(page.locator("#left h3")).to_have_text(f"{ATTACK}, cot: unparsed")
        page.reload()
        expect(page.locator("#left h3")).to_have_text(f"{ATTACK}, cot: unparsed")
        page.evaluate("history.back()")
        expect(page.locator("#left h3")).to_have_text("model, cot: wrong")
        assert (page.input_value("#model"), page.input_value("#outcome")) == ("model", "wrong")
        assert (page.evaluate("window.attacked"), page.locator("script").count()) == (None, 2)
    with opened(browser, scored, link) as page:
        expect(page.locator("#left mark")).to_have_text("2. b -> count 2")
        assert "the true state after it is 1" in page.inner_text("#left .fault")
        # The mark is 12,000 characters into the reply.
        assert in_view(page, "#left .fault")
        assert 0 < box(page, "#left mark")["top"] - box(page, "#left .fault")["top"] < 520
        assert page.inner_text("#left .call > pre").count("Let me think.") == 900


def test_the_keyboard_opens_evidence_and_figures(browser):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {selector}")

    with opened(browser, COMMITTED) as page:
        tab_to(".notes > summary")
        expect(page.locator(".notes a").first).to_be_visible()
        tab_to(".enlarge")
        expect(page.locator("dialog img")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator("dialog img")).to_be_hidden()


def test_on_a_phone_headings_row_labels_and_figures_can_be_read(browser):
    with opened(browser, COMMITTED, viewport=PHONE) as page:
        page.click("nav a[href='#papers']")
        assert in_view(page, "#papers h2")
        table = max(page.locator("#papers .scroll").all(), key=lambda one: one.evaluate("(table) => table.scrollWidth"))
        table.evaluate("(table) => { table.scrollIntoView(); table.scrollLeft = 500; }")
        assert table.evaluate("(table) => table.scrollLeft") > 100
        assert 0 <= table.locator("tbody th").first.bounding_box()["x"] < PHONE["width"] / 2
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.locator("#papers .enlarge").first.click()
        assert box(page, "dialog img")["width"] > 2 * PHONE["width"]


def test_the_dark_theme(browser, scored):
    def brightness(page, name):
        colour = page.evaluate("(name) => getComputedStyle(document.body)[name]", name)
        return sum(map(int, colour.strip("rgb()").split(","))) / 3

    with opened(browser, scored, color_scheme="dark") as page:
        assert brightness(page, "backgroundColor") < 50 < 200 < brightness(page, "color")


@pytest.mark.lengthy
def test_a_large_study_is_sampled_and_says_so(tmp_path):
    rng = Random(0)
    rows = [
        {"input": [rng.choice("ab") for _ in range(12 + index % 9)], "response": rng.randbytes(6000).hex()}
        for index in range(300)
    ]
    page = recorded(tmp_path, rows)
    assert page_module.MAX_TRACE_BYTES / 2 < page.stat().st_size < 2 * page_module.MAX_TRACE_BYTES
    assert "of 300 items: a sample" in page.read_text("utf-8")
