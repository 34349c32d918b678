"""The page, in Chromium."""

import json
import re
from random import Random

import pytest
from playwright.sync_api import expect

from cotscope.commands.score import score_replies
from cotscope.report import page as page_module
from tests.support.agents import clerk
from tests.support.browsers import IN_VIEW, PHONE, apart, box, in_view, opened
from tests.support.server import Server
from tests.support.solvers import growing
from tests.support.studies import REPOSITORY, Folder, read_csv

ATTACK = "</script><script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'><!--"
COMMITTED = REPOSITORY / "reports/index.html"


def recorded(tmp_path, rows):
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps({"task": "count"} | row) + "\n" for row in rows))
    score_replies(tmp_path / "replies.jsonl", tmp_path / "out", [])
    return tmp_path / "out/index.html"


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


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """The page of a small study with a search, conversations and a puzzle."""

    def model(body):
        if "disk" in str(body):
            return "{Result: [[1, 0, 2], [2, 0, 2]]}"
        return growing(body) if "start count" in str(body) else clerk(body)

    server = Server(model)
    study = Folder(tmp_path_factory.mktemp("own"), server.url)
    study.params["experiments"] = {
        "horizon": {"tasks": ["count"], "search": ["horizon"]},
        "conversations": {"tasks": ["orders"], "lengths": [24], "items": 10, "conditions": ["whole", "window-8"]},
        "puzzle": {"tasks": ["hanoi"], "lengths": [3], "items": 2},
    }
    apart(study.report)
    server.stop()
    return study.root / "reports/index.html"


def test_the_first_screen_says_what_was_found_and_whether_the_papers_held(browser):
    # Small enough to go by mail. The page holds every figure, and a sample of the traces.
    assert COMMITTED.stat().st_size < 4_000_000
    with opened(browser, COMMITTED) as page:
        first = page.inner_text("#found") + page.inner_text("#answers")
        assert all(in_view(page, part) for part in (".headline", "#found img", "#found .caption"))
        assert ("loses its place" in first, page.locator("#found dt:text-is('Held')").count()) == (True, 2)
        rows = read_csv(COMMITTED.with_name("layouts.csv"))
        (row,) = (
            one for one in rows if list(one.values())[:4] == ["smollm3-3b", "cot+correct", "100", "100 right steps"]
        )
        assert (
            f"100 steps in a row right in {float(row['numbered']):.0%} of attempts, against {float(row['flat']):.0%}"
            in first
        )
        assert [term for term in ("Δ_SUI", "cot+", "ssq", " fold ", "not searched for") if term in first] == []
        assert page.locator("#found img").evaluate("(image) => image.naturalWidth") > 500
        sections = page.evaluate("[...document.querySelectorAll('main > section')].map((one) => one.id)")
        assert sections == ["found", "papers", "answers", "mechanism", "evidence", "traces", "sources"]
        titles = page.locator(".answer h3").all_inner_texts()
        assert len(set(titles)) == len(titles) < 10
        expect(page.locator("#left h3")).to_be_attached()
        assert titles[0].startswith(f"{page.input_value('#model')} on {page.input_value('#task')}")
        headings = page.locator("#papers h3").all_text_contents()
        assert len(set(headings)) == len(headings)
        assert max(len(note.split()) for note in page.locator("#papers p.caption").all_text_contents()) < 70
        page.click("nav a[href='#papers']")
        assert in_view(page, "#papers th:text-is('Verdict')")
        page.click("#papers li:has-text('step templates') a:text-is('Table 3')")
        assert in_view(page, "#papers h3:has-text('Table 3 of the paper on step templates')")


def test_a_scored_file_says_what_was_found_and_what_to_run(browser, scored):
    with opened(browser, scored) as page:
        assert re.search(r"100% right on 1 item under its best label, .*, and 50% under", page.inner_text("#answers"))
        assert in_view(page, ".next .command")
        assert "--task count --inputs" in page.inner_text(".next .command")


def test_every_link_leads_to_something_in_view(browser):
    with opened(browser, COMMITTED) as page:
        for target in set(page.evaluate("[...document.links].map((link) => link.hash.split('?')[0])")):
            page.evaluate("(id) => [...document.links].find((link) => link.hash.split('?')[0] === id).click()", target)
            page.wait_for_function("(id) => document.querySelector(id).open !== false", arg=target)
            assert 0 <= box(page, target)["top"] < 780, target


def test_a_link_a_reload_and_back_keep_the_item_and_text_stays_text(browser, scored):
    with opened(browser, scored, "#traces?model=model") as page:
        expect(page.locator("#item option")).to_have_count(2)
        page.select_option("#outcome", "wrong")
        link = page.evaluate("location.hash")
        assert ATTACK in page.inner_text("#right .call > pre")
        page.select_option("#model", ATTACK)
        expect(page.locator("#left h3")).to_have_text(f"{ATTACK}, one chain: unparsed")
        page.reload()
        expect(page.locator("#left h3")).to_have_text(f"{ATTACK}, one chain: unparsed")
        page.evaluate("history.back()")
        expect(page.locator("#left h3")).to_have_text("model, one chain: wrong")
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
        page.locator("#found .enlarge").click()
        assert box(page, "dialog img")["width"] > 2 * PHONE["width"]


def test_each_figure_of_an_answers_evidence_is_for_the_length_in_its_heading_or_names_its_own(browser):
    with opened(browser, COMMITTED) as page:
        rows = (
            page.locator(".answer", has_text="smollm3-3b on count, 50 elements")
            .locator(".notes dd")
            .all_text_contents()
        )
        assert "at length 100" in next(row for row in rows if "loses its place" in row)
        assert "items of length 50, " in next(row for row in rows if row.startswith("One chain of thought is "))
        assert re.search(r"failed chains of lengths \d+ to \d+", next(row for row in rows if "goes wrong first" in row))


def test_a_kind_of_failure_does_not_pass_for_a_cause(browser, own):
    with opened(browser, own) as page:
        why = page.locator(".answer", has_text="m on count").locator("> dl dd").nth(1).inner_text()
        assert re.fullmatch(r"Of its failures, 100% first write a wrong state.*We cannot yet tell why\.", why)


def test_step_by_step_opens_on_what_the_answer_rests_on(browser):
    with opened(browser, COMMITTED, "#mechanism") as page:
        first = page.locator("#mechanism details").first
        assert page.inner_text(".answer h3").startswith("smollm3-3b on counters")
        assert (
            'on counters: 40 elements, numbered, with the step template "bare"' in first.locator("summary").inner_text()
        )
        assert "cause was measured in this setting" in first.locator(".remark").inner_text()


@pytest.mark.parametrize("task", ["parity", "cycle"])
def test_an_answers_links_lead_to_its_own_task(browser, task):
    with opened(browser, COMMITTED) as page:
        answer = page.locator(".answer", has=page.locator(f"h3:has-text('smollm3-3b on {task}')"))
        answer.locator(".notes > summary").click()
        answer.get_by_text("Its steps, one by one").click()
        expect(page.locator("details:target > summary")).to_contain_text(f"on {task}: 50 elements, not numbered")
        expect(page.locator("details:target table")).to_be_in_viewport()


def test_the_horizons_experiment_has_its_curve_and_its_chains(browser, own):
    with opened(browser, own, "#experiment-horizon") as page:
        assert "with the horizon" in page.get_attribute("#experiment-horizon img", "alt")
        assert page.locator("#experiment-horizon tbody tr").count() > 3
        page.click("#experiment-horizon a")
        expect(page.locator("#experiment")).to_have_value("horizon")
        expect(page.locator("#left .call")).to_have_count(1)


def test_a_link_to_an_item_shows_that_item_or_says_how_to_see_it(browser, own):
    with opened(browser, own, "#traces?item=count-L8-s2026-999") as page:
        expect(page.locator("#not-held code")).to_have_text("cotscope show count-L8-s2026-999")
        assert (in_view(page, "#not-held"), page.inner_text(".sides").strip()) == (True, "")
        page.evaluate("location.hash = '#traces?item=orders-L24-s0-0'")
        expect(page.locator("#not-held")).to_be_hidden()
        expect(page.locator("#item")).to_have_value("orders-L24-s0-0")


def test_a_conversation_stands_beside_what_was_sent_and_a_puzzle_marks_its_illegal_move(browser, own):
    with opened(browser, own, "#traces?experiment=conversations&condition=window-8&outcome=wrong") as page:
        expect(page.locator("#left .pair h4")).to_have_text(["The transcript", "What the model was sent"])
        turn = re.search(r"last stated in turn (\d+)", page.inner_text("#left .fault"))[1]
        assert page.inner_text("#left .pair mark").startswith(f"Turn {turn}\n")
        page.evaluate("location.hash = '#traces?experiment=puzzle&length=3&outcome=wrong'")
        expect(page.locator("#left .fault")).to_contain_text("is illegal")
        expect(page.locator("#left mark")).to_have_count(1)


def test_on_a_phone_attention_and_task_names_are_in_view_and_back_closes_a_figure(browser):
    with opened(browser, COMMITTED, "#mechanism", viewport=PHONE) as page:
        assert 0 < box(page, "#mechanism .bar")["left"] < box(page, "#mechanism .bar")["right"] <= PHONE["width"]
        table = page.locator("#papers .scroll", has_text="parity").first
        names = "(table) => [...table.querySelectorAll('th.group span')].filter(%s).length"
        for left in range(100, table.evaluate("(table) => table.scrollWidth"), 45):
            table.evaluate("(table, left) => { table.scrollIntoView(); table.scrollLeft = left; }", left)
            assert table.evaluate(names % IN_VIEW), left
        page.locator("#found .enlarge").click()
        expect(page.locator("dialog img")).to_be_visible()
        page.evaluate("history.back()")
        expect(page.locator("dialog img")).to_be_hidden()
        assert page.evaluate("location.hash") == "#mechanism"


def test_the_page_needs_no_manual_and_credits_both_papers(browser):
    with opened(browser, COMMITTED) as page:
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        text = page.inner_text("main")
        assert re.findall(r'.{0,40}(?:\w\+(?:in)?correct|template "correct"|[−-]0\.0+(?!\d)).{0,20}', text) == []
        titles = page.locator("#evidence > .part > summary").all_inner_texts()
        assert (len(set(titles)), min(len(title.split()) for title in titles) > 3) == (len(titles), True)
        assert all(title in page.inner_text("#sources") for title in ("fail at arithmetic logic", "Supervised Chain"))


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
