"""An experiment's own `examples`, `cover_steps` and `max_tokens`, which let one model keep one slug."""

import json

import pytest

from cotscope.analysis.horizons import chains_of
from cotscope.analysis.scores import read_scores
from cotscope.sweep.plan.estimates import plan
from tests.support.solvers import perfect

SETTINGS = {"examples": 2, "cover_steps": True, "max_tokens": 9000}


@pytest.mark.parametrize(
    "experiment",
    [
        {"tasks": ["cycle"], "conditions": ["cot+correct", "filler-2+correct", "tot"]},
        {"tasks": ["orders"], "conditions": ["compact-2"]},
        {"conditions": None, "probe": True},
        {"conditions": None, "search": "fix", "target": 0.5},
    ],
    ids=["conditions", "summaries", "probes", "a search"],
)
def test_settings_that_move_from_the_model_to_the_experiment_buy_nothing_again(serve, folder, experiment):
    server = serve(lambda body: "{Result: 1}" if "orders" in experiment.get("tasks", ()) else any_answer(body))
    study = folder(server.url, SETTINGS, items=2, **experiment).generate()
    bought = len(server.requests)
    study.model.update(examples=0, cover_steps=False, max_tokens=100)
    study.experiment.update(SETTINGS)
    study.score()
    assert len(server.requests) == bought > 0


def any_answer(body):
    try:
        return perfect(body)
    except (ValueError, AssertionError):
        return "{Result: 1}"


def test_the_limit_goes_under_the_name_that_the_model_uses_and_bounds_the_limit_by_length(serve, folder):
    server, experiment = serve(), {"lengths": [4, 40], "items": 1, "tokens_per_element": 10, "max_tokens": 300}
    folder(server.url, {"max_completion_tokens": 100}, **experiment).generate()
    assert sorted((body["max_completion_tokens"], "max_tokens" in body) for body in server.requests) == [
        (60, False),
        (300, False),
    ]


def test_a_plan_prices_the_experiments_limit(folder):
    (estimate,) = plan(folder(model={"max_tokens": 100}, items=3, max_tokens=5000).load())
    assert estimate.completion_tokens.high == 15_000


@pytest.mark.lengthy
def test_the_recipe_and_the_note_have_the_settings_that_were_measured(serve, folder):
    study = folder(serve().url, conditions=["cot+correct"], target=0.5, **SETTINGS).report()
    recipe = json.loads((study.root / "reports/recipes/m-count.json").read_text("utf-8"))
    assert recipe["model"]["max_tokens"] == 9000
    assert "2 worked examples" in (study.root / "reports/e/accuracy.md").read_text("utf-8")


def test_chains_with_other_examples_are_not_pooled(serve, folder):
    study = folder(serve().url, conditions=["cot+correct"], layout="flat", items=3)
    study.params["experiments"]["longer"] = study.experiment | {"lengths": [7]}
    study.params["experiments"]["taught"] = study.experiment | {"lengths": [8], "examples": 2}
    pools = chains_of(read_scores(study.score().root / "data/scores"), "m", "count")
    assert [sorted({chain.length for chain in pool.chains}) for pool in pools] == [[6, 7], [8]]
