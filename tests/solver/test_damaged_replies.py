"""Replies are damaged at random. What rests on them must be right, or a failure that says where."""

import json
import re
from collections import Counter
from decimal import Decimal
from random import Random

import pytest

from cotscope import Compactor, Solver, UserError
from cotscope.replies import Reply
from cotscope.tasks import built_in
from tests.support import applications
from tests.support.ledgers import EXAMPLE, bookkeeper, rows_of
from tests.support.problems import play
from tests.support.recipes import write_policy
from tests.support.server import completion
from tests.support.solvers import perfect, problem, solve
from tests.tasks.test_puzzles import player

SEEDS = range(25)
REFUSALS = ["I'm sorry, but I can't help with that.", "I cannot assist with this request.", "As an AI, I must decline."]
QUOTES = ["I put them between `<notes>` and `</notes>`.", "No `<think>` or `</think>` tags were needed."]


def with_a_key_lost(text, rng):
    """Of a JSON reply. Any other becomes a word that stands for the earlier state."""
    try:
        record = whole = json.loads(text)
    except ValueError:
        return rng.choice(["unchanged", "Same as before.", "<notes>unchanged</notes>"])
    record = record.get("state", record)
    if not isinstance(record, dict) or rng.random() < 0.3:
        return json.dumps(rng.choice([{}, {"error": "try again"}, {"state": {}}, {"state": {"error": "try again"}}]))
    key = rng.choice(list(record))
    record.pop(key) if rng.random() < 0.5 else record.update({key: None})
    return json.dumps(whole)


DAMAGES = {
    "cut": lambda text, rng: (text[: rng.randrange(len(text))], "length"),
    "emptied": lambda text, rng: (rng.choice(["", " \n"]), "stop"),
    "refused": lambda text, rng: (rng.choice(REFUSALS), "stop"),
    "filtered": lambda text, rng: (text[:5], "content_filter"),
    "key lost": lambda text, rng: (with_a_key_lost(text, rng), "stop"),
    "tags quoted": lambda text, rng: (f"{text}\n{rng.choice(QUOTES)}", "stop"),
}


class Damaging:
    """A faultless model whose replies are each damaged with this chance."""

    def __init__(self, model, spared=()):
        self.names = [name for name in DAMAGES if name not in spared]
        self.model, self.rng, self.chance, self.done = model, Random(), 0.0, Counter()

    def seed(self, seed):
        self.rng, self.chance = Random(seed), [0.2, 0.5, 0.8][seed % 3]

    def __call__(self, body):
        text = self.model(body)
        text = text if isinstance(text, str) else text["choices"][0]["message"]["content"]
        if self.rng.random() >= self.chance:
            return completion(text)
        name = self.rng.choice(self.names)
        self.done[name] += 1
        return completion(*DAMAGES[name](text, self.rng))


def with_state(folder):
    return "count", perfect, {"elements": "abaab" * 5}, 15


def with_own_state(folder):
    row = rows_of(EXAMPLE / "ledger.jsonl")[0]
    given = {"elements": row["events"], "start": row["opening"]}
    return EXAMPLE / "ledger.yaml", lambda body: bookkeeper(body, lambda _: 0), given, row["closing"]


def with_carry(folder):
    applications.write(folder, applications.RATING, 1)
    given = {"elements": [f"- {stars} stars" for stars in [1, 5, 5, 2, 4] * 4], "fields": {"product_name": "lamp"}}
    return folder / "task.yaml", applications.model, given, Decimal("3.4")


def with_notes(folder):
    """Only the first chunk names the winner, so a state that is lost anywhere gives another."""
    applications.write(folder, f"{applications.ERRORS}carry: notes\n", 1)
    lines = ["- ada"] * 6 + ["- bo", "- cy", "- di"] * 4
    return folder / "task.yaml", applications.model, {"elements": lines}, "ada"


def with_a_checker(folder):
    moves = [[1, 0, 2], [2, 0, 1], [1, 2, 1], [3, 0, 2], [1, 1, 0], [2, 1, 2], [1, 0, 2]]
    return "hanoi", lambda body: player(body, Random(0)), {"elements": 3}, moves


@pytest.mark.parametrize(
    ("memory", "votes"),
    [(with_state, 1), (with_state, 2), (with_own_state, 1), (with_carry, 1), (with_notes, 1), (with_a_checker, 1)],
)
def test_a_solver_is_right_or_names_the_chunk_that_failed(serve, tmp_path, memory, votes):
    task, model, given, truth = memory(tmp_path)
    server, answers = serve(damaging := Damaging(model)), []
    for seed in SEEDS:
        damaging.seed(seed)
        with Solver(task, {"name": "m", "base_url": server.url}, chunk_size=6, votes=votes, store=False) as solver:
            solution = solver.solve(**given)
        assert solution.answer == truth or re.match(r"chunk \d|the finishing call", solution.failure or ""), seed
        answers.append(solution.answer)
    assert (answers.count(truth) > len(SEEDS) / 2, damaging.done.keys()) == (True, DAMAGES.keys())


@pytest.mark.parametrize("condition", ["cot", "ssq-3", "summary-3", "oracle-3", "history-3", "filler-3", "foreign-3"])
def test_a_condition_is_right_or_fails(condition):
    def faultless(body):
        prompt = body["messages"][-1]["content"]
        stated = re.findall(r"\{Result: (\d+)\}", prompt) if "List:" not in prompt else None
        return f"{{Result: {stated[-1] if stated else solve(*problem(body))}}}"

    def reply(body):
        choice = damaging(body)["choices"][0]
        return Reply(text=choice["message"]["content"], finish_reason=choice["finish_reason"])

    damaging, letters, readings = Damaging(faultless), "a" * 30 + "bab", []
    for seed in range(100):
        damaging.seed(seed)
        readings.append(play("count", letters, condition, reply, partner="b" * 33)[0])
    assert {reading.value for reading in readings if not reading.failure} == {built_in("count").truth(list(letters))}
    assert any(reading.failure for reading in readings)


async def own_summary(messages, ask):
    return [{"role": "user", "content": await ask(" ".join(message["content"] for message in messages) or "Hi")}]


def keeps_every_code(body):
    return "The codes are " + ", ".join(dict.fromkeys(re.findall(r"K\d+", body["messages"][-1]["content"]))) + "."


@pytest.mark.parametrize("policy", ["compact-2", "compact-3", "own.py:own_summary", "whole", "trim-2", "window-20"])
def test_a_compactor_keeps_every_fact_or_raises(serve, tmp_path, policy):
    # A function of one's own may ask anything, so "unchanged" can be a fair reply to it.
    damaging = Damaging(keeps_every_code, spared=["key lost"] if ":" in policy else [])
    server, shortened = serve(damaging), 0
    recipe, function = write_policy(tmp_path, server.url, policy), own_summary if ":" in policy else None
    for seed in SEEDS:
        damaging.seed(seed)
        with Compactor.load(recipe, function=function, store=False) as compactor:
            messages = []
            for turn in range(1, 11):
                messages += [{"role": "user", "content": f"Note K{turn}."}, {"role": "assistant", "content": "Done."}]
                try:
                    sent = compactor.compact(messages)
                except UserError as error:
                    assert "no summary could be had" in str(error)
                    continue
                assert set(re.findall(r"K\d+", str(sent))) == {f"K{one}" for one in range(1, turn + 1)}, seed
                shortened += len(sent) < len(messages)
    summarises = "compact" in policy or function is not None
    assert (shortened > 100, bool(damaging.done)) == (summarises, summarises)
