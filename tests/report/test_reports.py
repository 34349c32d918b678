import itertools
import json
import re
import subprocess

import pytest

from cotscope.report.figures.canvas import Drawing
from cotscope.report.formats import as_markdown, write_csv
from cotscope.report.latex import as_tex
from cotscope.report.tables.table import listing
from tests.support.server import completion
from tests.support.solvers import counting, erratic, perfect, problem
from tests.support.studies import read_csv

HOSTILE = "=cmd|' /C calc'!A0 <b>*x*</b> [a](b) \\input{x} 100% $_$ & #\n|next"


@pytest.mark.lengthy
def test_the_first_papers_outputs_follow_the_params(serve, folder, monkeypatch):
    ticks, save = {}, Drawing.save

    def watched(drawing, into):
        ticks[drawing.name] = [[tick.get_text() for tick in axes.get_xticklabels()] for axes in drawing.figure.axes]
        save(drawing, into)

    monkeypatch.setattr(Drawing, "save", watched)
    study = folder(
        serve(erratic).url,
        tasks=["count", "parity"],
        lengths=[9, 5, 7],
        conditions=["ssq-4", "cot", "ssq-3"],
        report="sui",
    )
    study.params["models"]["second"] = study.model
    reports = study.report().root / "reports/e"
    assert (ticks["figure3"], ticks["figure4"]) == ([["5", "7", "9"]] * 4, [["1 (CoT)", "3", "4"]] * 2)
    assert [(reports / f"figure3.{kind}").read_bytes()[1:4] for kind in ("png", "pdf")] == [b"PNG", b"PDF"]
    for name in ("table1.md", "table1.tex"):
        assert (
            re.findall(r"L = (\d+)", (reports / name).read_text("utf-8"))
            == ["5", "7", "9"] * 2 + ["50", "80", "100"] * 3
        )

    def shown(table, column):
        return list(dict.fromkeys(row[column] for row in study.rows(table)))

    assert shown("table1", "model") == ["m", "second"]
    assert (shown("table1", "condition"), shown("table1", "length")) == (["cot", "ssq-3"], ["5", "7", "9", ""])
    assert (shown("table2", "condition"), shown("table2", "length")) == (["cot", "ssq-3", "ssq-4"], ["7", "9", ""])
    cells = [float(row["accuracy"]) for row in study.rows() if (row["model"], row["condition"]) == ("m", "cot")]
    average = next(row for row in study.rows("table1") if row["task"] == "average")
    assert float(average["accuracy"]) == pytest.approx(sum(cells) / 6, abs=1e-6)
    assert "0.739" in (reports / "quoted.md").read_text("utf-8")
    ours, _, theirs = (reports / "table1.md").read_text("utf-8").partition("own Table 1 (quoted)")
    assert "Qwen" not in ours
    assert (
        "| Δ_SUI | +0.135 | +0.326 | +0.267 | +0.159 | +0.098 | +0.052 | +0.082 | +0.295 | +0.175 | +0.177 |" in theirs
    )
    rows = [line.split(" | ") for line in ours.replace("*", "").splitlines()[4:11]]
    assert [row[1] for row in rows] == ["Standard CoT", "SSQ (N = 3)", "Δ_SUI"] * 2 + ["Chance"]
    assert all(re.fullmatch(r"[+−]?[01]\.\d\d( \|)?", cell) for row in rows for cell in row[2:])
    assert rows[0][2:8] == [f"{cell:.2f}" for cell in cells]


@pytest.mark.lengthy
def test_only_a_significant_gap_is_bold_and_the_note_has_the_intervals(serve, folder):
    server = serve(lambda body: perfect(body) if len(problem(body)[2]) < 8 else "{Result: 99}")
    study = folder(server.url, lengths=[4, 8], conditions=["cot", "ssq-2"], items=20, report="sui").report()
    table = (study.root / "reports/e/table1.md").read_text("utf-8")
    assert "| Δ_SUI | +0.00 | **+1.00** | **+0.50** |" in table
    assert "n = 20 a cell. The widest 95% interval runs from 0.84 to 1.00, around 1.00" in table
    assert re.search(r"On average it is \+0.50 \(\+0.37 to \+0.58\) for m with SSQ \(N = 2\)", table)


@pytest.mark.lengthy
def test_the_first_papers_tables_mark_true_states_and_tell_of_their_own_cells_only(serve, folder):
    def cut_off(body):
        is_cut = body["model"] == "other" and len(problem(body)[2]) in (2, 3)
        return completion("So", "length") if is_cut else perfect(body)

    conditions = ["cot+correct", "ssq-2+correct", "ssq-4+correct", "oracle-2+correct"]
    experiment = {"tasks": ["count", "parity"], "lengths": [4, 8, 10, 12], "items": 2, "examples": 1, "report": "sui"}
    study = folder(serve(cut_off).url, conditions=conditions, only={conditions[3]: {"tasks": "parity"}}, **experiment)
    study.params["models"]["other"] = study.model | {"name": "other"}
    first, second = ((study.report().root / f"reports/e/table{n}.md").read_text("utf-8") for n in (1, 2))
    assert re.findall(r"L = (\d+)", first)[:6] == ["8", "10", "12"] * 2
    assert "| SSQ (N = 2) ‡ | – | – | – | 1.00 | 1.00 | 1.00 | – |" in first
    assert "‡ Each chunk is handed the true state" in first
    assert "paraphrases" in first
    assert "depart from the paper in numbering the elements and showing worked examples" in first
    assert "token limit" not in first
    assert "count as wrong: for other, 8 of 8 under ssq-4+correct." in second
    assert list(study.rows("claims")[0])[:6] == ["claim", "model", "verdict", "effect", "low", "high"]


@pytest.mark.lengthy
def test_the_second_papers_outputs_mark_what_is_quoted_and_what_is_ours(serve, folder):
    attempts = itertools.count()
    server = serve(lambda body: f"Attempt {next(attempts)}. {perfect(body)}")
    study = folder(server.url, tasks=["sort", "stack"], conditions=None, items=2, report="scot").report()
    table1, table2, table3 = ((study.root / f"reports/e/table{n}.md").read_text("utf-8") for n in (1, 2, 3))
    assert "Trained (quoted) RNN" in table1
    assert "| Context-sensitive (CS) | sort | 6 |" in table1
    assert "| sort | 0.28 | 0.71 | 0.92 | 0.00 | 0.36 | 0.90 | 0.00 |" in table1
    assert not [row for row in study.rows("table1") if row["accuracy"] and row["quoted_accuracy"]]
    assert "Unsupervised ToT †" in table2
    assert {row["condition"]: row["tokens"] for row in study.rows("table2")}["got"] == str(7 * 60.0)
    assert "the sorted part so far †" in table3
    assert "| the whole stack |" in table3
    assert any("write down the whole stack." in str(body) for body in server.requests)
    search = json.loads((study.root / "data/scores/study.json").read_text())["trees"]["e"]
    assert [round_["votes"] for round_ in search["rounds"]] == [[3, 0, 0]] * 3


@pytest.mark.lengthy
def test_the_second_papers_comparisons_are_averaged_over_the_items_that_both_sides_ran(serve, folder):
    server = serve(lambda body: "{Result: -1}" if "whether it is" in str(body) else perfect(body))
    conditions, only = ["cot", "cot+correct", "cot+incorrect"], {"cot": {"lengths": [5], "items": 3}}
    study = folder(server.url, conditions=conditions, only=only, lengths=[4, 5], items=4, report="scot").report()
    rows = [[row[name] for name in ("against", "n", "right_n", "gap", "p_holm")] for row in study.rows("averages")]
    assert rows == [["cot", "3", "3", "0.0", "1.0"], ["cot+incorrect", "8", "8", "1.0", "0.015625"]]


@pytest.mark.lengthy
def test_figure_4_counts_traces_with_a_running_state(serve, folder):
    server = serve(lambda body: perfect(body) if "whether it is" in str(body) else counting(body, lambda _: False))
    study = folder(server.url, conditions=["cot", "cot+incorrect"], lengths=[4, 5], report="scot").report()
    assert [(row["n"], row["running_state"]) for row in study.rows("figure4")] == [("10", "1.0"), ("10", "0.0")]


@pytest.mark.parametrize("layout", ["sui", "scot"])
@pytest.mark.parametrize("condition", ["direct", "ssq-2"])
@pytest.mark.lengthy
def test_a_layout_copes_without_its_conditions(serve, folder, layout, condition):
    study = folder(serve(lambda _: "").url, conditions=[condition], items=1, report=layout).report()
    assert study.rows()[0]["unparsed"] == "1"
    assert (study.root / "reports/e/figure4.png").exists()


@pytest.mark.lengthy
def test_a_caption_says_once_what_models_have_in_common(serve, folder):
    study = folder(serve().url, conditions=["cot+correct"], items=1)
    taught = study.model | {"examples": 2}
    study.params["models"] = {"a": taught, "b": study.model, "c": taught}
    assert (
        (study.report().root / "reports/e/accuracy.md")
        .read_text("utf-8")
        .rstrip()
        .endswith(
            "Measured on a (scripted) and c (scripted), 2 worked examples with each template. Also on b (scripted)."
        )
    )


def test_text_stays_text_in_markdown_and_csv(tmp_path):
    table = listing("t", "Title", "Caption", [{"model": HOSTILE, "gain": -0.5}])
    row = as_markdown(table).splitlines()[4]
    assert row.replace("\\|", "").count("|") == 3
    assert all(sign in row for sign in (r"\<b\>\*x\*", r"[a]\(b)", r"\\input"))
    write_csv(tmp_path / "t.csv", table.records)
    assert read_csv(tmp_path / "t.csv") == [{"model": f"'{HOSTILE}", "gain": "-0.5"}]


def test_text_stays_text_in_latex(tmp_path, program):
    tex = as_tex(listing("t", "Δ_SUI †", HOSTILE, [{"model": "[a]"}, {"model": "[b]"}, {"model": HOSTILE}]))
    assert r"\textbackslash{}input\{x\} 100\% \$\_\$ \& \#" in tex
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tex}\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout
