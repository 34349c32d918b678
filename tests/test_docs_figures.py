"""The figures that the docs quote, against the reports and data that they come from."""

import json
import re
import sys
from collections import Counter

import pytest

import cotscope
from tests.support.studies import REPOSITORY, read_csv, sh
from tests.test_docs import DOCS, PAGES, blocks


def as_share(*figures):
    return "{:.1f}% ({:.1f} to {:.1f})".format(*(100 * one for one in figures))


def as_points(*figures):
    return "{:+z.1f} points ({:+z.1f} to {:+z.1f})".format(*(100 * one for one in figures)).replace("-", "−")


def measured():
    """Every estimate in reports/ with its interval, in each way that the docs write one."""
    for path in (REPOSITORY / "reports").rglob("*.csv"):
        for row in read_csv(path):
            for low in (name for name in row if name.endswith("low") and row[name]):
                name = low[:-4] or next(name for name in ("accuracy", "gap", "effect") if row.get(name))
                figures = [float(row[one]) for one in (name, low, low.replace("low", "high"))]
                yield as_share(*figures)
                yield as_points(*figures)
    for answer in json.loads((REPOSITORY / "reports/answers.json").read_text("utf-8")):
        if today := answer["baseline"]:
            yield as_share(today["accuracy"], today["low"], today["high"])
        for cause in answer["causes"]:
            yield as_points(cause["effect"], cause["low"], cause["high"])
        if horizon := answer["horizon"]:
            yield f"{horizon['length']} steps ({horizon['low']} to {horizon['high']})"
            yield f"{horizon['length']} move ({horizon['low']} to {horizon['high']})"
            yield f"{horizon['length']} steps or more (at least {horizon['low']})"


@pytest.mark.parametrize("page", ["README.md", "docs/method/findings.md"])
def test_every_finding_is_a_figure_of_the_reports(page):
    text = " ".join((REPOSITORY / page).read_text("utf-8").partition("## Limits")[0].split())
    text = re.sub(r"```.*?```|\| \| count 50 .*? Δ_SUI (?:\| \S+ ){12}\|", "", text)
    figure = r"[+−]?[\d.]+(?:%| points| steps| steps or more| move) \(.*?\)"
    assert len(found := re.findall(figure, text)) > 2
    assert set(found) - set(measured()) == set()
    assert (
        re.findall(r"\S*(?:\d\.\d|%)\S*", re.sub(rf"{figure}|95%|1\.7B|granite-3\.3|GPT-3\.5|Python 3\.11", "", text))
        == []
    )


def test_the_readmes_table_is_the_reports_with_the_papers_averages_beside_it():
    def rows(page):
        lines = (line for line in (REPOSITORY / page).read_text("utf-8").splitlines() if line.startswith("| "))
        return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]

    report = rows("reports/sui/table1.md")
    ours, qwen, deepseek = (
        next(report[at : at + 3] for at, row in enumerate(report) if row[0].startswith(name))
        for name in ("smollm3-3b", "Qwen", "DeepSeek")
    )
    expected = [[*ours[row][2:], qwen[row][-1], deepseek[row][-1]] for row in range(3)]
    assert [row[1:] for row in rows("README.md")[1:4]] == expected


@pytest.mark.parametrize("paper", ["sui", "scot"])
def test_the_findings_give_every_verdict_as_the_report_does(paper):
    text = (DOCS / "method/findings.md").read_text("utf-8")
    for row in read_csv(REPOSITORY / f"reports/{paper}/claims.csv"):
        line = rf"\| {re.escape(row['claim'])} \| {row['model']} \| [^|]* \| {row['verdict']}"
        assert bool(re.search(line, text)) == bool(row["effect"])


def test_the_findings_count_the_first_papers_cut_chains_as_the_scores_do():
    items = cotscope.load_scores(REPOSITORY).query("experiment == 'sui'")
    cut = items.query("outcome == 'truncated'")
    assert f"Of the {len(items):,} chains, {len(cut)} end at" in (DOCS / "method/findings.md").read_text("utf-8")
    assert set(cut["failure"]) <= {"misread", "wrong_update", "ran_on"}


def test_the_findings_count_the_single_chains_as_the_reports_do():
    text = " ".join((DOCS / "method/findings.md").read_text("utf-8").split())
    steps, cells = (read_csv(REPOSITORY / f"reports/controls/{name}.csv")[0] for name in ("steps", "cells"))
    assert f"in {steps['misread']} of the {steps['n']} single chains" in text
    assert f"{cells['truncated']} single chains run on" in text


def test_the_findings_count_the_second_papers_cut_chains_as_the_reports_do():
    text = " ".join((DOCS / "method/findings.md").read_text("utf-8").split())
    cut, run = Counter(), Counter()
    for row in read_csv(REPOSITORY / "reports/scot/cells.csv"):
        cut[row["condition"]] += int(row["truncated"])
        run[row["condition"]] += int(row["n"])
    assert f"ends {cut['cot+correct']} of its chains against {cut['cot']}." in text
    assert f"{cut['tot'] + cut['got']} of the {run['tot'] + run['got']} end at the token limit" in text


def test_the_fix_is_told_as_it_was_confirmed_and_run():
    readme, findings = (" ".join(page.read_text("utf-8").split()) for page in (PAGES[0], DOCS / "method/findings.md"))
    answers = json.loads((REPOSITORY / "reports/answers.json").read_text("utf-8"))
    (answer,) = (one for one in answers if (one["model"], one["task"]) == ("smollm3-3b", "count"))
    fix = answer["fix"]
    assert (fix["confirmed"], fix["layout"], fix["votes"]) == (True, "numbered", 1)
    assert all(f"numbered and {fix['chunk_size']} of them in a call" in text for text in (readme, findings))
    assert f"of {fix['items']} fresh lists of {fix['length']}" in findings
    rows = list(map(json.loads, (REPOSITORY / "data/solved/smollm3-3b-count.jsonl").read_text("utf-8").splitlines()))
    (length,) = {len(row["input"]) for row in rows}
    right = sum(row["answer"] == row["input"].count("a") for row in rows)
    assert f"{right} of {len(rows)} lists of {length}" in findings
    assert length > 10 * answer["horizon"]["length"]


def test_no_answer_of_the_committed_study_has_over_100_words():
    answers = re.sub(r"(?m)^\t.*\n", "", (REPOSITORY / "reports/answers.txt").read_text("utf-8")).split("\n\n")
    sizes = [len(one.split()) for one in answers if "\n  Why" in one]
    assert len(sizes) >= 4
    assert max(sizes) < 100


@pytest.mark.parametrize("page", ["../README.md", "guides/tutorial.md"])
def test_the_answer_that_a_page_shows_is_one_of_the_committed_study(page):
    (shown,) = blocks(page, "text")
    assert shown in re.sub(r"(?m)^\t.*\n", "", (REPOSITORY / "reports/answers.txt").read_text("utf-8"))


def test_the_readmes_speeds_and_prices_are_those_of_the_benchmarks():
    section = PAGES[0].read_text("utf-8").partition("## Speed and price")[2].partition("## Docs")[0]
    assert (headlines := set(re.findall(r"\d[\d,.]*\d", section)))
    assert headlines <= set(re.findall(r"\d[\d,.]*\d", (DOCS / "method/benchmarks.md").read_text("utf-8")))


def test_the_long_ledger_is_told_as_it_came_out():
    row = json.loads((REPOSITORY / "data/solved/smollm3-3b-ledger.jsonl").read_text("utf-8"))
    made = json.loads(sh(REPOSITORY, sys.executable, "examples/ledger/make_rows.py", 1, 1, 2000))
    assert (row["events"], row["closing"], row["failure"]) == (made["events"], made["closing"], None)
    outcome = "the right" if row["answer"] == row["closing"] else "a wrong"
    assert f"gave {outcome} balance" in (DOCS / "method/findings.md").read_text("utf-8")
