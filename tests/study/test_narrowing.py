"""The keys that keep a large experiment affordable: `only` and `tokens_per_element`."""

import pytest

from cotscope import UserError


def test_a_condition_runs_only_on_its_models_and_lengths(serve, folder):
    only = {"ssq-5": {"models": "m", "lengths": [6, 8]}}
    study = folder(serve().url, lengths=[3, 6, 8], conditions=["cot", "ssq-5"], items=1, only=only)
    study.params["models"]["second"] = study.model
    items = study.score().items()
    assert len(items[items["condition"] == "cot"]) == 6
    assert items[items["condition"] == "ssq-5"][["model", "length"]].to_numpy().tolist() == [["m", 6], ["m", 8]]


def test_a_condition_runs_only_on_its_tasks(serve, folder):
    only = {"ssq-2": {"tasks": "parity"}}
    study = folder(serve().url, tasks=["count", "parity", "addition"], conditions=["cot", "ssq-2"], items=1, only=only)
    assert list(study.score().items().query("condition == 'ssq-2'")["task"]) == ["parity"]


def test_a_dear_condition_runs_on_the_first_items_and_is_compared_on_those(serve, folder):
    only = {"ssq-2": {"items": 3}, "cot": {"items": 99}}
    study = folder(serve().url, conditions=["cot", "ssq-2"], items=5, only=only).report()
    indices = study.items().groupby("condition")["item_index"].agg(list).to_dict()
    assert indices == {"cot": [0, 1, 2, 3, 4], "ssq-2": [0, 1, 2]}
    assert [row["n"] for row in study.rows()] == ["5", "3"]
    assert [row["n"] for row in study.rows("gaps")] == ["3"]


def test_the_token_limit_goes_by_the_chunk_and_stays_within_the_models(serve, folder):
    server, limits = serve(), {"default": 10, "parity": 2.5}
    experiment = {"lengths": [10], "conditions": ["cot", "ssq-2"], "items": 1, "tokens_per_element": limits}
    folder(server.url, {"max_tokens": 100}, tasks=["count", "parity"], **experiment).generate()
    assert sorted(body["max_tokens"] for body in server.requests) == [18, 18, 30, 70, 70, 100]


def test_a_models_own_token_limit_comes_before_a_tasks(serve, folder):
    server, limits = serve(), {"default": 10, "parity": 2.5, "m": 3}
    experiment = {"lengths": [10], "conditions": ["cot"], "items": 1, "tokens_per_element": limits}
    folder(server.url, tasks=["count", "parity"], **experiment).generate()
    assert [body["max_tokens"] for body in server.requests] == [36, 36]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"only": {"ssq-3": {}}}, 'only: unknown condition "ssq-3"'),
        ({"only": {"cot": {"models": ["n"]}}}, 'only.cot.models: unknown model "n"'),
        ({"only": {"cot": {"lengths": [7]}}}, 'only.cot.lengths: unknown length "7"'),
        ({"only": {"cot": {"tasks": ["parity"]}}}, 'only.cot.tasks: unknown task "parity"'),
        ({"probe": {"dtype": "float32"}}, "dtype is the type that the weights are run in"),
        ({"tokens_per_element": {"cuont": 9}}, 'tokens_per_element: unknown task or model "cuont"'),
        ({"tokens_per_element": 9, "search": "fix"}, "does not apply to a search"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(folder, keys, message):
    with pytest.raises(UserError, match=message):
        folder(conditions=["cot"], **keys).load()
