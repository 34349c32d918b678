import json

import pytest

from cotscope import UserError
from cotscope.scoring import score_study
from cotscope.tasks import Fold, built_in
from tests.support.server import completion
from tests.support.solvers import counting, problem, solve
from tests.support.tasks import WITH_ONE_INPUT

CHUNKED = [f"{name}-5" for name in ("ssq", "summary", "oracle", "history", "filler", "foreign")]
WHOLE = ["direct", "cot", "cot+correct", "cot+incorrect", "cot+neutral", "tot", "got", "vote-3", "vote-3+correct"]


def own_inputs(folder, url, inputs, **design):
    study = folder(url, inputs={"count": "custom/in.jsonl"}, items=None, **design)
    (study.root / "custom/in.jsonl").write_text("".join(json.dumps({"input": list(one)}) + "\n" for one in inputs))
    return study


@pytest.mark.parametrize("examples", [0, 3])
@pytest.mark.lengthy
def test_a_perfect_solver_is_right_under_every_condition(serve, folder, examples):
    study = folder(
        serve().url, {"examples": examples}, tasks=list(WITH_ONE_INPUT), lengths=[21], items=3, conditions=WHOLE
    )
    folds = [name for name in WITH_ONE_INPUT if isinstance(built_in(name), Fold)]
    study.params["experiments"]["folds"] = study.experiment | {
        "tasks": folds,
        "conditions": [*CHUNKED, "ssq-5+correct"],
    }
    items = study.score().items()
    assert len(items) == 3 * (14 * 9 + 11 * 7)
    assert set(items["outcome"]) == {"correct"}
    assert (items["answer"] == items["truth"]).all()


def test_planted_errors_give_the_cells_worked_out_by_hand(serve, folder):
    """The model adds one to a list that holds "aaa", says nothing to "bb", and is cut off by "abab".

    input   cot         ssq-2                 oracle-2
    aaab    wrong       aa, ab: correct       correct
    aaaa    wrong       aa, aa: correct       correct
    abab    truncated   ab, ab: correct       correct
    bbaa    correct     bb: unparsed          aa: correct
    aabb    correct     aa, bb: unparsed      bb: unparsed
    """

    def planted(body):
        letters, answer = "".join(problem(body)[2]), solve(*problem(body))
        text = "Hm." if letters == "bb" else f"{{Result: {answer + ('aaa' in letters)}}}"
        return completion(text, "length" if letters == "abab" else "stop")

    inputs, conditions = ["aaab", "aaaa", "abab", "bbaa", "aabb"], ["cot", "ssq-2", "oracle-2"]
    study = own_inputs(folder, serve(planted).url, inputs, conditions=conditions, report="sui").report()
    columns = ["n", "accuracy", "correct", "wrong", "unparsed", "truncated", "mean_calls"]
    assert [[float(row[name]) for name in columns] for row in study.rows()] == [
        [5, 0.4, 2, 2, 0, 1, 1],
        [5, 0.6, 3, 0, 2, 0, 1.8],
        [5, 0.8, 4, 0, 1, 0, 2],
    ]
    assert [float(row["gap"]) for row in study.rows("table1") if row["gap"]] == [0.2, 0.2, 0.4, 0.4]
    metrics = json.loads((study.root / "reports/metrics.json").read_text())
    assert metrics["e"]["m"] == {"accuracy": {"cot": 0.4, "ssq-2": 0.6, "oracle-2": 0.8}, "delta_sui": {"ssq-2": 0.2}}


def test_steps_set_what_was_carried_against_the_truth(serve, folder):
    server = serve(lambda body: counting(body, lambda index: index == 1 and problem(body)[1] == "2"))
    study = own_inputs(folder, server.url, ["aaabab"], conditions=["ssq-3"]).score()
    steps = study.items("steps")[["state_given", "state_read", "true_state"]].to_numpy().tolist()
    assert steps == [["0", "2", "2"], ["2", "4", "3"], ["4", "5", "4"]]
    (item,) = study.items().itertuples()
    assert (item.first_wrong_step, item.error_kind, item.calls, item.prompt_tokens) == (4, "wrong_update", 3, 150)
    shown = study.sh("cotscope", "show", item.item_id)
    assert ">> 2. b -> count 4" in shown
    assert "First wrong step: 4 (wrong update). The element is b; the true state after it is 3." in shown
    assert "starts at element 3 of the input, so the trace calls that step 2." in shown


def test_a_wrong_result_after_right_steps(serve, folder):
    server = serve(lambda body: counting(body, lambda _: False).replace("Result: ", "Result: 1"))
    assert set(folder(server.url).score().items()["error_kind"]) == {"wrong_result"}


@pytest.mark.lengthy
def test_errors_that_cancel_are_right_answers_without_right_steps(serve, folder):
    server = serve(
        lambda body: counting(body, lambda index: {1: 1, 4: -1}.get(index, 0) * (problem(body)[2][0] == "a"))
    )
    (row,) = own_inputs(folder, server.url, ["abababab", "bbababab"]).report().rows("steps")
    assert (row["traces_read"], row["right_by_right_steps"], row["step_accuracy"]) == ("1.0", "0.5", "0.875")


def test_steps_count_only_as_far_as_they_were_read(serve, folder):
    server = serve(lambda body: "{Result: 2}" if problem(body)[2] == ["b", "b"] else counting(body, lambda _: False))
    (item,) = own_inputs(folder, server.url, ["aabbab"], conditions=["ssq-3"]).score().items().itertuples()
    assert (item.trace_read, item.steps_followed) == (False, 2)


def test_a_missing_reply_is_never_scored(folder, tmp_path):
    with pytest.raises(UserError, match="has no reply for count-L6-s0-0"):
        score_study(folder().load(), tmp_path / "scores")
    assert not list((tmp_path / "scores").iterdir())
