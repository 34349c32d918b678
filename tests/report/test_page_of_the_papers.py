"""The page of a small study that repeats both papers, in Chromium."""

import re
from random import Random

import pytest
from playwright.sync_api import expect

from tests.support.browsers import PHONE, apart, box, in_view, opened
from tests.support.server import Server
from tests.support.solvers import growing, perfect, problem
from tests.support.studies import Folder

SCOT_TASKS = ["modular-sum", "word-parity", "word-cycle", "stack", "reverse", "odds-first", "sort"]


def model(body):
    """`steady` never fails a count. Both often fail the other tasks when they may write no steps."""
    if problem(body)[0] == "count":
        return perfect(body) if body["model"] == "steady" else growing(body)
    guesses = "at once" in str(body) and Random(str(body)).random() < 0.7
    return "{Result: 99}" if guesses else perfect(body)


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    server = Server(model)
    study = Folder(tmp_path_factory.mktemp("papers"), server.url)
    study.params["models"] = {name: {"name": name, "base_url": server.url} for name in ("slipping", "steady")}
    study.params["experiments"] = {
        "sui": {
            "report": "sui",
            "tasks": ["count"],
            "lengths": [8, 24, 32],
            "items": 30,
            "conditions": ["cot", "ssq-2", "ssq-4"],
        },
        "scot": {
            "report": "scot",
            "tasks": SCOT_TASKS,
            "lengths": [5],
            "items": 6,
            "conditions": ["direct", "cot", "cot+correct", "cot+incorrect"],
        },
    }
    apart(study.report)
    server.stop()
    return study.root / "reports/index.html"


def test_the_first_screen_gives_each_papers_verdicts_for_each_model(browser, papers):
    with opened(browser, papers) as page:
        assert all(in_view(page, part) for part in ("#found .verdicts", "#found img"))
        first, second = (one.splitlines() for one in page.locator("#found .verdicts").all_inner_texts())
        assert "4 chunks beat one chain (on slipping)" in first[first.index("Held") : first.index("Open")]
        assert second[:2] == ["Held", "A chain of thought beats no steps"]
        untested = page.locator("#found dt:text-is('Untested') + dd").first
        assert untested.inner_text() == "The gain comes mostly from hiding old states"


def test_each_papers_verdicts_stand_above_its_tables_in_plain_words(browser, papers):
    with opened(browser, papers, "#papers") as page:
        for name in ("sui", "scot"):
            assert box(page, f"#paper-{name}-claims")["top"] < box(page, f"#paper-{name}-table1")["top"]
        verdicts = page.locator("#paper-sui-claims + * td:last-child").all_inner_texts()
        assert {"held", "open: all are nearly always right"} <= set(verdicts)
        assert not re.search(r"ssq|history-|floor|ceiling", " ".join(verdicts))


def test_a_tables_note_is_short_and_no_answer_is_made_up(browser, papers):
    with opened(browser, papers) as page:
        assert max(len(note.split()) for note in page.locator("#papers p.caption").all_text_contents()) < 70
        assert "not searched for" not in page.inner_text("main")
        assert not page.locator("#answers, nav a[href='#answers']").count()


@pytest.mark.parametrize("name", ["table2", "table3"])
def test_on_a_phone_the_second_papers_tables_say_that_they_go_on(browser, papers, name):
    with opened(browser, papers, f"#paper-scot-{name}", viewport=PHONE) as page:
        expect(page.locator(f"#paper-scot-{name} ~ .scroll").first).to_have_class("scroll goes-on")
