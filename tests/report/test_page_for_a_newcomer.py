"""What a reader does on the page of a small study, in Chromium."""

import json
import re
from random import Random

import pytest
from playwright.sync_api import expect

from cotscope.commands.score import score_replies
from cotscope.tasks import built_in
from tests.support.agents import clerk
from tests.support.browsers import PHONE, apart, in_view, opened
from tests.support.server import Server
from tests.support.solvers import growing
from tests.support.studies import Folder


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    server = Server(lambda body: growing(body) if "start count" in str(body) else clerk(body, fault="forgets"))
    study = Folder(tmp_path_factory.mktemp("own"), server.url)
    controls = ["cot", "ssq-4", "history-4", "filler-4"]
    study.params["experiments"] = {
        "fix": {"tasks": ["count"], "lengths": [40], "search": ["horizon", "fix"], "target": 0.7},
        "why": {"tasks": ["count"], "lengths": [40], "items": 30, "conditions": controls, "target": 0.7},
        "chats": {
            "tasks": ["orders"],
            "lengths": [40],
            "items": 12,
            "conditions": ["whole", "compact-8"],
            "baseline": "compact-8",
            "target": 0.7,
        },
    }
    apart(study.report)
    server.stop()
    return study.root / "reports/index.html"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    def counted(letters, named, slip):
        counts = [named[: at + 1].count("a") + (slip and at > 2) for at in range(len(named))]
        lines = [
            f"{at}. {letter} -> count {count}" for at, (letter, count) in enumerate(zip(named, counts, strict=True), 1)
        ]
        return {"task": "count", "input": letters, "response": "\n".join([*lines, f"{{Result: {counts[-1]}}}"])}

    rng, folder = Random(0), tmp_path_factory.mktemp("log")
    lists = [["a", "b", "b", *rng.choices("ab", k=12 + (index > 57))] for index in range(60)]
    rows = [counted(one, one, True) for one in lists[:55]] + [
        counted(one, ["a", "a", *one[2:]], False) for one in lists[55:]
    ]
    counters = built_in("counters")
    changes = ["red +1", "red +2", *["blue +1", "green -1"] * 30, "red +1"]
    values = [*(getattr(step.after, step.element.split()[0]) for step in counters.steps(changes[:-1])), 49]
    stale = "\n".join(
        f"{at}. {change}: now {value}" for at, (change, value) in enumerate(zip(changes, values, strict=True), 1)
    )
    moves = [[1, 0, 2], [1, 2, 0]] * 400 + [[3, 0, 1], [1, 0, 2]]
    rows += [
        {"task": "counters", "input": changes, "response": stale},
        {"task": "hanoi", "input": 3, "response": f"{{Result: {moves}}}"},
        {"task": "multiplication", "input": [123, 456], "response": "It comes to 5.\n{Result: 5}"},
        {"task": "count", "input": ["b"] * 15, "response": "{Result: 0}", "condition": "other"},
    ]
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    apart(lambda: score_replies(folder / "log.jsonl", folder / "out", []))
    return folder / "out/index.html"


@pytest.mark.parametrize("size", [{}, {"viewport": PHONE}], ids=["laptop", "phone"])
def test_a_study_opens_on_today_one_cause_and_the_fix_with_both_costs(browser, own, size):
    with opened(browser, own, **size) as page:
        answer = page.locator(".answer").first
        assert answer.locator("> dl dt").all_inner_texts() == ["Today", "Why", "Fix"]
        assert in_view(page, ".answer > dl")
        assert answer.locator("> dl").inner_text().count("tokens an item") == 2
        assert set(json.loads(answer.locator(".row").inner_text())["input"]) <= {"a", "b"}


def test_what_to_run_next_stands_in_its_own_answer(browser, own):
    with opened(browser, own) as page:
        assert page.locator(".next").count() == page.locator(".answer .next").count()
        assert "search: [fix]" in page.locator(".answer", has_text="m on orders").locator(".next").inner_text()


def test_evidence_is_titled_by_its_finding_and_bears_the_answer_out(browser, own):
    with opened(browser, own, "#experiment-why") as page:
        assert page.inner_text("#experiment-fix > summary").startswith("A fix is confirmed on count, at")
        title = page.inner_text("#experiment-why > summary")
        assert re.match(r"At best \d+% right with .*, and at worst \d+% right with one chain", title)
        assert "more elements than it can handle" in page.inner_text(".answer")
        assert page.locator("#experiment-why td:text-is('chunk_size')").count() == 1
        assert not page.locator("#experiment-why .terms").is_visible()


def test_the_chains_behind_a_horizon_add_up_and_the_page_has_one_target(browser, own):
    with opened(browser, own) as page:
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        said = page.locator(".answer", has_text="m on count").inner_text()
        chains, searched = map(int, re.search(r"measured on (\d+) chains.* The search ran (\d+) of", said).groups())
        table = page.locator("#experiment-fix details", has_text="The chains that the search ran")
        in_table = sum(int(row.locator("td").first.inner_text()) for row in table.locator("tbody tr").all())
        assert (in_table, searched < chains <= searched + 30) == (searched, True)
        assert set(re.findall(r"target(?: of|,) (\d+%)", page.inner_text("main"))) <= {"70%"}


def test_closing_a_figure_leaves_the_reader_in_place(browser, own):
    with opened(browser, own) as page:
        page.click("nav a[href='#evidence']")
        page.click("#experiment-why > summary")
        figure = page.locator("#experiment-why .enlarge").last
        figure.click()
        top = page.evaluate("scrollY")
        page.click("dialog button")
        expect(figure).to_be_focused()
        page.wait_for_function("() => history.state === null")
        assert page.evaluate("scrollY") == top


def test_on_a_phone_a_wide_table_says_that_it_goes_on(browser, own):
    with opened(browser, own, "#experiment-why", viewport=PHONE) as page:
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        table = max(page.locator(".scroll").all(), key=lambda one: one.evaluate("(table) => table.scrollWidth"))
        expect(table).to_have_class("scroll goes-on")
        table.evaluate("(table) => { table.scrollLeft = table.scrollWidth; }")
        expect(table).to_have_class("scroll")


def test_the_summary_that_lost_a_fact_is_found_by_its_kind_of_failure(browser, own):
    with opened(browser, own, "#traces?experiment=chats&condition=compact-8&failure=dropped") as page:
        lost = page.locator("#left .call", has_text="This summary lost the fact")
        number = int(re.match(r"Summary (\d+)", lost.locator("> summary").inner_text())[1])
        kept = page.locator("#left .call").nth(number - 2).locator("mark")
        assert f"The right answer is {kept.inner_text()}." in page.inner_text("#about-item")


def test_an_answer_links_to_each_kind_of_failure_across_lengths(browser, log):
    with opened(browser, log) as page:
        answer = page.locator(".answer", has=page.locator("h3:text-is('model on count')"))
        answer.locator(".notes > summary").click()
        answer.get_by_text("of this kind: misreads elements").click()
        held = page.locator("#item option").all_inner_texts()
        assert (len(held), page.input_value("#length")) == (3, "(any)")
        assert page.locator("#length option").all_inner_texts() == ["(any)", "15", "16"]
        expect(page.locator("#count")).to_have_text(f"Item 1 of {len(held)}.")
        page.click("#next-item")
        expect(page.locator("#item")).to_have_value(held[1])
        assert "misread" in page.inner_text("#left .fault")


def test_the_chosen_item_outlasts_a_visit_elsewhere_and_a_changed_outcome(browser, log):
    with opened(browser, log, "#traces?task=count&condition=cot") as page:
        expect(page.locator("#count")).to_contain_text("Item 1")
        page.select_option("#item", index=7)
        item = page.input_value("#item")
        page.click("nav a[href='#answers']")
        page.click("nav a[href='#traces']")
        assert page.input_value("#item") == item
    with opened(browser, log, f"#traces?item={item}&outcome=correct") as page:
        expect(page.locator("#item")).to_have_value(item)


def test_an_illegal_move_is_marked_alone_and_unchecked_steps_are_said_to_be(browser, log):
    with opened(browser, log, "#traces?task=hanoi") as page:
        expect(page.locator("#left mark")).to_have_text("[3, 0, 1]")
        page.locator("#left .call > pre").scroll_into_view_if_needed()
        assert in_view(page, "#left mark")
        page.select_option("#task", "multiplication")
        expect(page.locator("#left > p")).to_contain_text("Its steps were not checked.")


def test_a_stale_value_is_stated_and_its_line_is_one_click_away(browser, log):
    with opened(browser, log, "#traces?task=counters") as page:
        expect(page.locator("#left .fault")).to_contain_text(re.compile(r"where the state was .*48"))
        assert not in_view(page, "#left .origin")
        page.get_by_text("Show the line that it may come from").click()
        assert (in_view(page, "#left .origin"), page.inner_text("#left .origin")) == (True, "1. red +1: now 48")


def test_items_are_counted_once_where_labels_have_other_inputs(browser, log):
    with opened(browser, log) as page:
        assert re.search(r"those of \d+ of 64 items", page.inner_text("#traces"))
