"""One gap has one interval and one verdict, wherever it is shown."""

import json
from random import Random

import pytest

from tests.support.solvers import problem, solve

FIGURES = ("", "low", "high", "p_holm")


def better_on_short_lists(body):
    """It repeats its errors, and short chunks share their prompts, so that gaps must be widened."""
    task, start, letters = problem(body)
    errs = Random(str(body["messages"])).random() < (0.55 if len(letters) > 5 else 0.05)
    return f"{{Result: {solve(task, start, letters) + errs}}}"


def figures(row, name):
    return [float(row[name if not part else part if name == "gap" else f"{name}_{part}"]) for part in FIGURES]


@pytest.mark.lengthy
def test_every_file_gives_a_gap_the_same_figures(serve, folder):
    conditions = ["direct", "cot", "history-3", "filler-3", "ssq-3", "ssq-6"]
    study = folder(serve(better_on_short_lists).url, report="sui", lengths=[15], items=60, conditions=conditions)
    study.report()
    diagnosis = json.loads((study.root / "reports/diagnosis.json").read_text())[0]
    gap = diagnosis["gaps"]["delta_sui"]
    wanted = pytest.approx([gap[part or "value"] for part in FIGURES], abs=1e-4)
    assert gap["p"] < gap["p_holm"] < 1
    assert figures(study.rows("controls")[0], "delta_sui") == wanted
    for table in ("gaps", "table1", "table2"):
        rows = [row for row in study.rows(table) if row["condition"] == "ssq-3" and row["gap"]]
        assert figures(next(row for row in rows if row.get("against", "cot") == "cot"), "gap") == wanted
    average = next(row for row in study.rows("table1") if row["gap"] and row["task"] == "average")
    assert figures(average, "gap")[:3] == pytest.approx([gap["value"], gap["low"], gap["high"]], abs=1e-4)
    shown = f"{gap['value']:+.3f}<small>[{gap['low']:+.3f}, {gap['high']:+.3f}]".replace("-", "−")
    assert shown in (study.root / "reports/index.html").read_text("utf-8")
