"""What published logs really hold. A fault of reading is never blamed on the model."""

import json

import pytest

from cotscope import UserError
from cotscope.commands.score import score_replies
from cotscope.scoring.logs.grading import score_file
from tests.scoring.test_logs import items_of, lines


def outcomes(file, **columns):
    score_file(file, file.parent / "out", {}, columns=columns)
    return items_of(file.parent / "out").sort_values("source")["outcome"].tolist()


def answer_on(folder, replies):
    rows = [{"input": f"Question {n}", "truth": 7, "response": reply} for n, reply in enumerate(replies)]
    score_replies(lines(folder / "log.jsonl", *rows), folder / "out", [])
    (answer,) = json.loads((folder / "out/answers.json").read_text())
    return answer, " ".join((folder / "out/answers.txt").read_text("utf-8").split())


def lm_eval(folder, *samples):
    rows = [
        {"doc_id": n, "doc": {}, "arguments": {"gen_args_0": {"arg_0": f"Q{n}", "arg_1": {}}}, "filter": "none"}
        | {"target": target, "resps": [[reply]], "filtered_resps": [reply], "metrics": list(scores), **scores}
        for n, (target, reply, scores) in enumerate(samples)
    ]
    return lines(folder / "samples_own_2026-01-01T00-00-00.jsonl", *rows)


@pytest.mark.parametrize(
    ("truth", "reply", "outcome"),
    [
        ("garden", "Garden.", "correct"),
        ("garden", "kitchen", "wrong"),
        ("garden", "She left the kitchen for the garden, but I lost track after that", "unparsed"),
        ("775,25", "Answer: 775.25", "correct"),
        ("C", "Answer: C because the rows add up.", "correct"),
        ("C", "Answer: C. B is a trap.", "correct"),
        ("C", "Answer: C or D", "wrong"),
        ("(B) By the gate.", "B", "correct"),
        ("(B) By the gate.", "(A) At the well.", "wrong"),
        ("A,C", "Answer: C and A", "correct"),
        ("A,C", "Answer: A", "wrong"),
    ],
)
def test_a_short_reply_a_choice_and_a_labelled_truth(tmp_path, truth, reply, outcome):
    assert outcomes(lines(tmp_path / "log.jsonl", {"input": "?", "truth": truth, "response": reply})) == [outcome]


def test_any_of_lm_evals_aliases_is_right(tmp_path):
    samples = ("['Ida Moss', 'Ida']", "Ida", {"exact_match": 1.0}), ("['Tom Reed', 'Tom']", "Ida", {"exact_match": 0.0})
    assert outcomes(lm_eval(tmp_path, *samples)) == ["correct", "wrong"]


def test_a_score_of_minus_one_belongs_to_another_length(tmp_path, capsys):
    score_replies(lm_eval(tmp_path, ("512", "512", {"4096": -1.0, "8192": 1.0})), tmp_path / "out", [])
    assert "own score is 100" in "".join(capsys.readouterr())


def test_a_column_with_a_dot_in_its_name(tmp_path):
    file = lines(tmp_path / "log.jsonl", {"input": "1+1", "truth": 2, "v2.1_out": "2"})
    assert outcomes(file, response="v2.1_out") == ["correct"]


def test_semicolons_go_with_a_decimal_comma(tmp_path):
    (file := tmp_path / "log.csv").write_text(
        "input;truth;response\na;775,25 €;Result: 775.25\nb;3,5;Result: 3,5\nc;2;3"
    )
    assert outcomes(file) == ["correct", "correct", "wrong"]


@pytest.mark.parametrize(("row", "words"), [("b,#DIV/0!,4", "spreadsheet's error"), ("Total,12,", "row of totals")])
def test_what_a_spreadsheet_added_is_refused(tmp_path, row, words):
    (file := tmp_path / "log.csv").write_text(f"input,truth,response\na,12,12\n{row}")
    with pytest.raises(UserError, match=f"line 3.*{words}"):
        outcomes(file)


@pytest.mark.parametrize("truth", ["NaN", "n/a", "(3)", "3-", '"1200,5"', "12 000", "1.2E+17"])
def test_a_truth_that_is_almost_a_number_does_not_turn_the_others_into_text(tmp_path, truth):
    (file := tmp_path / "log.csv").write_text(f"input,truth,response\na,12,12\nb,{truth},3")
    with pytest.raises(UserError, match=r"line 3: truth: .* cannot be read as a number"):
        outcomes(file)


def test_among_texts_a_number_is_still_compared_by_its_value(tmp_path):
    pairs = [("x + 1", "x + 1"), (12000, "12,000"), ("2.50", "2.5"), ("007", "7")]
    rows = [{"input": str(truth), "truth": truth, "response": f"Answer: {said}"} for truth, said in pairs]
    assert outcomes(lines(tmp_path / "log.jsonl", *rows)) == ["correct"] * 3 + ["wrong"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("", "empty"),
        ("First we add the three apples to the four pears and then we", "broke_off"),
        ("The text does not say how many there are.", "cannot_tell"),
    ],
)
def test_a_reply_without_an_answer_is_named_as_what_it_is(tmp_path, reply, kind):
    answer, _ = answer_on(tmp_path, [reply] * 30)
    assert ([one["kind"] for one in answer["failures"]], answer["causes"]) == ([kind], [])


def test_where_most_replies_cannot_be_read_that_comes_first_with_one_of_them(tmp_path):
    answer, text = answer_on(tmp_path, ["There are seven in all."] * 25 + ["Result: 7"] * 5)
    assert text.index("No answer could be read in 25 of its 30 replies. One ends: 'There are") < text.index("17%")
    assert answer["causes"] == []
