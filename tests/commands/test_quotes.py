"""The quote of `cotscope diagnose` against what scripted models of many kinds then really cost."""

import json
from collections import Counter
from random import Random

import pytest

from cotscope.commands.diagnose_params import DiagnoseOptions, params_for
from cotscope.commands.quotes import FIRST_REPLIES, budget_so_far, buy_first_replies, quote_for
from cotscope.files import Layout
from cotscope.sweep import generate
from cotscope.tasks.loading.own_tasks import task_of
from tests.support.ledgers import EXAMPLE, bookkeeper, example_in
from tests.support.server import Server, completion
from tests.support.solvers import counting, problem, solve
from tests.support.studies import Folder

TASKS = ("ledger", "count", "cycle", "counters")


def model_for(task, seed):
    """Its horizon is 10 to 400, its risk constant or growing, and one in three reasons at length in every call."""
    rng, asked = Random(f"{task} {seed}"), Counter()
    horizon, shape, a_step = 10 * 40 ** rng.random(), rng.choice([1, 2, 3]), rng.uniform(6, 30)
    a_call = rng.uniform(200, 1000) if rng.random() < 1 / 3 else rng.uniform(10, 60)

    def risk(steps):
        return 1 - 0.5 ** ((steps / horizon) ** shape)

    def behave(body):
        text = json.dumps(body["messages"])
        asked[text] += bool(body.get("temperature"))
        luck = Random(f"{seed} {text} {asked[text]}")
        steps, reply = (1, "1. a") if "work so far" in text else written(body, luck.random())
        tokens = round((a_call + a_step * steps) * luck.uniform(0.7, 1.3))
        limit = body["max_tokens"]
        finish = "length" if tokens > limit else "stop"
        return completion(reply, finish, usage=(round(len(text) / 3.7), min(tokens, limit)))

    def written(body, luck):
        if task == "ledger":
            steps = sum("$" in line for line in body["messages"][-1]["content"].split("\n"))
            return steps, bookkeeper(body, lambda _: luck < risk(steps))["choices"][0]["message"]["content"]
        _, start, elements = problem(body)
        if task == "count":
            return len(elements), counting(body, lambda index: risk(index) <= luck < risk(index + 1))
        wrong = {"cycle": int(luck * 1e6) % 5, "counters": start}[task]
        right = solve(task, start, elements)
        return len(elements), f"{{Result: {wrong if luck < risk(len(elements)) else right}}}"

    return behave


def quoted_and_real(root, task, seed):
    """The first quote, the one after the first replies, and what was spent after each."""
    server = Server(model_for(task, seed))
    name = str(EXAMPLE / "ledger.yaml") if task == "ledger" else task
    asked = DiagnoseOptions(name, "m", server.url, None, None, None, None, None, "1/4", False)
    params = params_for(asked, task_of(name), Layout(root))
    folder = Folder(root)
    example_in(root / "custom")
    folder.params = params | {"seed": seed}
    study = folder.load()
    blind = quote_for(study, "m")
    buy_first_replies(study, "m")
    informed, first = quote_for(study, "m"), budget_so_far(study, "m").earlier
    generate(study, "m", None)
    server.stop()
    whole = budget_so_far(study, "m").earlier
    assert (first.calls, blind.is_informed, informed.is_informed) == (FIRST_REPLIES, False, True)
    assert whole.calls == len(server.requests)
    return blind.cost, whole.cost, informed.cost, whole.cost - first.cost


def holds(quote, real):
    return quote.low <= real <= quote.high


@pytest.mark.lengthy
def test_the_first_replies_narrow_the_quote_of_the_tutorial(tmp_path):
    blind, whole, informed, rest = quoted_and_real(tmp_path, "ledger", seed=0)
    assert (holds(blind, whole), holds(informed, rest)) == (True, True)
    assert informed.high / informed.low <= 3.0001 < blind.high / blind.low


@pytest.mark.slow
def test_the_quote_holds_in_9_of_10_runs(tmp_path):
    runs = [quoted_and_real(tmp_path / f"{task}{seed}", task, seed) for task in TASKS for seed in range(500, 515)]
    blind, informed = (sum(holds(*run[at : at + 2]) for run in runs) for at in (0, 2))
    print(f"of {len(runs)} runs, the first quote held in {blind} and the narrowed one in {informed}")
    assert min(blind, informed) >= 0.9 * len(runs)
