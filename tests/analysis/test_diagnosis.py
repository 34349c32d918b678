"""Scripted models with a planted cause, through the real protocols, grading and rules."""

import asyncio
from itertools import islice
from random import Random

import numpy as np
import pytest

from cotscope.analysis.causes.explanation import diagnose
from cotscope.analysis.rules import PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores, read_scores
from cotscope.grading.items import grade
from cotscope.messages import estimate_prompt_tokens
from cotscope.replies import Reply
from cotscope.report.answer_files import diagnosis_record
from cotscope.report.words.controls import why_open
from cotscope.scores import CellFacts, ExperimentFacts, ModelFacts, StudyFacts
from cotscope.scoring.writer import ScoreWriter
from tests.support.solvers import counting, problem

LADDER = ["cot", "history-2", "filler-2", "ssq-2"]
MODELS, EXPERIMENT = {"m": ModelFacts(name="m")}, ExperimentFacts(target=0.95)
LENGTH, TOKENS_A_STEP = 12, 8


def slipping(rate):
    """`rate(body)` gives the chance of a slip as a function of the step."""

    def model(body, rng):
        chance = rate(body)
        return Reply(
            text=counting(body, lambda step: rng.random() < chance(step)), prompt_tokens=90, completion_tokens=9
        )

    return model


def old_states(body):
    earlier = sum(message["content"].count("-> count") for message in body["messages"])
    return lambda step: 0.01 * (earlier + step)


def context_size(body):
    tokens = estimate_prompt_tokens(body["messages"])
    return lambda step: 0.0003 * (tokens + TOKENS_A_STEP * step)


def list_size(body):
    size = len(problem(body)[2])
    return lambda step: 0.005 * size


def cut_off(body, rng):
    finish = "length" if len(problem(body)[2]) > rng.gauss(LENGTH, 2) else "stop"
    return slipping(lambda _: lambda _: 0.005)(body, rng)._replace(finish_reason=finish)


def unmarked(body, rng):
    reply = slipping(lambda _: lambda _: 0.005)(body, rng)
    return reply._replace(text=reply.text.replace("Result:", "So")) if rng.random() < 0.3 else reply


PLANTED = {
    "interference": slipping(old_states),
    "context_length": slipping(context_size),
    "chunk_size": slipping(list_size),
    "step_errors": slipping(lambda _: lambda _: 0.04),
    "truncation": cut_off,
    "format": unmarked,
    "none": slipping(lambda _: lambda _: 0.001),
}


def diagnosed(folder, model, seed=0, items=1000, conditions=LADDER, task="count"):
    place = folder(tasks=[task], lengths=[LENGTH], items=items, conditions=conditions)
    place.params["seed"] = seed
    study, rng = place.load(), Random(seed)
    about = StudyFacts(seed=seed, models=MODELS, experiments={"e": EXPERIMENT})

    async def score(writer):
        for shard in study.shards("m"):
            graded = []
            for one in study.problems(shard):
                reading = await study.procedure(shard.cell).run(one, ask)
                graded.append(grade(one, reading, False))
            writer.add(shard.cell, enumerate(graded, shard.start))

    async def ask(messages, sample=0, options=None):
        return model({"messages": messages}, rng)

    with ScoreWriter(place.root / "scores", about, 1) as writer:
        asyncio.run(score(writer))
    (diagnosis,) = diagnose(read_scores(place.root / "scores").experiments[0])
    return diagnosis


@pytest.mark.lengthy
@pytest.mark.parametrize("cause", PLANTED)
def test_a_planted_cause_is_named(folder, cause):
    """In two of three seeds: where nothing is planted, one test in twenty finds something."""
    diagnoses = (diagnosed(folder, PLANTED[cause], seed) for seed in range(3))
    diagnosis, _ = islice((one for one in diagnoses if one.cause == cause), 2)
    assert sum(diagnosis.gaps[part].value for part in PARTS) == pytest.approx(diagnosis.gaps["delta_sui"].value)
    record = diagnosis_record(diagnosis)
    assert cause == "none" or "95% interval" in record["finding"]
    assert ("about 6 elements" in str(record["advice"])) == (cause in PARTS)


@pytest.mark.slow
@pytest.mark.parametrize("cause", PLANTED)
def test_a_planted_cause_is_named_in_17_of_20_seeds(folder, cause):
    named = sum(diagnosed(folder, PLANTED[cause], seed).cause == cause for seed in range(20))
    print(f"{cause}: {named} of 20")
    assert named >= 17


def thinks_apart(body, rng):
    steps, _, result = PLANTED["interference"](body, rng).text.rpartition("\n")
    return Reply(text=result, reasoning=steps)


def mute_after_filler(body, rng):
    mute = "Copy" in body["messages"][0]["content"] and rng.random() < 0.3
    return Reply(text="Hm.") if mute else PLANTED["step_errors"](body, rng)


@pytest.mark.parametrize(
    ("model", "design", "obstacle", "words"),
    [
        (PLANTED["interference"], {"items": 20}, "few_items", "items a cell"),
        (PLANTED["none"], {"items": 40}, "few_failures", "too few items"),
        (lambda _, rng: Reply(text=f"Result: {rng.random() < 0.5}"), {"task": "parity"}, "chance", "beat chance (50%)"),
        (
            PLANTED["interference"],
            {"conditions": ["cot", "ssq-2"], "items": 99},
            "missing_controls",
            "history-2, filler-2",
        ),
        (thinks_apart, {"items": 200}, "reasoning", "reasoning text"),
        (mute_after_filler, {"items": 200}, "non_answers", "non-answers range"),
    ],
)
@pytest.mark.lengthy
def test_inconclusive_comes_with_its_reason(folder, model, design, obstacle, words):
    record = diagnosis_record(diagnosed(folder, model, **design))
    assert (record["cause"], record["obstacle"]) == ("inconclusive", obstacle)
    assert words in record["finding"]


def cell(condition, right, tokens=1.0, outcome="wrong", failure="wrong_answer"):
    """`outcome` and `failure` are those of the items that are not right: one for all, or one for each."""
    ones = np.ones(len(right))
    columns = {"item_index": np.arange(len(right)), "steps_in_reasoning": 0 * ones, "length": 20 * ones}
    columns |= {"prompt_tokens": tokens * ones, "completion_tokens": ones, "calls": ones}
    columns |= {"outcome": np.where(right, "correct", outcome), "failure": np.where(right, None, failure)}
    facts = CellFacts(model="m", experiment="e", task="count", length="20", condition=condition, chance=0.1)
    return CellScores(facts, columns)


def diagnose_cells(cells):
    return diagnose(ExperimentScores("e", EXPERIMENT, MODELS, cells))


@pytest.mark.lengthy
def test_without_a_gap_a_cause_is_seldom_claimed():
    rng, claimed = np.random.default_rng(0), 0
    for _ in range(1000):
        ease = rng.random(200)
        (diagnosis,) = diagnose_cells([cell(condition, rng.random(200) < ease) for condition in LADDER])
        claimed += any(gap.significant for gap in diagnosis.gaps.values())
    assert claimed <= 70


@pytest.mark.parametrize(("unparsed", "cause"), [(1, "inconclusive"), (6, "format")])
def test_one_stray_reply_names_no_cause(unparsed, cause):
    cot = cell("cot", np.arange(8) >= unparsed, outcome="unparsed", failure="format")
    assert diagnose_cells([cot])[0].cause == cause


def test_chunks_that_harm_are_not_put_down_to_few_items():
    (diagnosis,) = diagnose_cells([cell(name, np.arange(1000) < (800 if name == "cot" else 600)) for name in LADDER])
    assert "history does worse than cot" in why_open(diagnosis)
    assert "items" not in why_open(diagnosis)


def test_the_cheapest_condition_must_clear_the_target_with_its_interval_and_need_no_truth():
    rows = [("cot", 500, 1), ("oracle-2", 1000, 2), ("ssq-2", 955, 3), ("ssq-4", 990, 4), ("ssq-10", 1000, 5)]
    diagnosis = diagnose_cells([cell(name, np.arange(1000) < right, tokens) for name, right, tokens in rows])[0]
    cheapest = diagnosis_record(diagnosis)["cheapest"]
    assert (cheapest["condition"], cheapest["elements_per_chunk"]) == ("ssq-4", 5)
