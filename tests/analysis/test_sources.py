"""Planted sources of wrong values are named, and random slips are given none."""

import json
from random import Random

import pytest

from cotscope.analysis.sources import sources_of
from cotscope.tasks import built_in
from cotscope.traces.sources import wrong_answer, wrong_value
from tests.support.solvers import problem

CHAINS, LENGTH = 60, 40


def field_of(step):
    return step.element.split()[0]


def from_value(step, value):
    """The step of `counters` as it goes on from another value of its counter."""
    return step.element, step.after._replace(**{field_of(step): value + int(step.element.split()[1])})


def reading(task, step, element):
    return element, task.step(step.before, element)


def stale_state(task, steps, at, rng, examples):
    name = field_of(steps[at])
    return from_value(steps[at], rng.choice([getattr(one.before, name) for one in steps[: at + 1]]))


def other_field(task, steps, at, rng, examples):
    return from_value(steps[at], rng.choice(steps[at].before))


def neighbour(task, steps, at, rng, examples):
    return reading(task, steps[at], steps[at - 1].element)


def lookalike(task, steps, at, rng, examples):
    last_three = [[one.element for one in steps[place - 3 : place]] for place in range(at + 1)]
    places = [place for place in range(3, at - 1) if last_three[place] == last_three[at]]
    return reading(task, steps[at], steps[rng.choice(places or [at])].element)


def example(task, steps, at, rng, examples):
    return reading(task, steps[at], examples[0][at].element)


def off_by_a_little(task, steps, at, rng, examples):
    step, size = steps[at], rng.choice([-2, -1, -1, 1, 1, 2])
    if task.name == "counters":
        return from_value(step, getattr(step.before, field_of(step)) + size)
    return step.element, (step.after + size) % 5 if task.name == "cycle" else step.after + size


def forgets_or_adds(task, steps, at, rng, examples):
    """Its error depends on its element, as real ones do."""
    step = steps[at]
    return step.element, step.before if step.after != step.before else step.after + 1


def any_number(task, steps, at, rng, examples):
    if task.name == "counters":
        return from_value(steps[at], rng.randint(30, 69))
    return steps[at].element, rng.randint(0, 4 if task.name == "cycle" else 20)


def any_element(task, steps, at, rng, examples):
    return reading(task, steps[at], rng.choice(task.alphabet))


def named(name, err, seed, share=1.0):
    """`share` of the errors are of this kind, and the others small slips."""
    task, rng, slips = built_in(name), Random(seed), []
    examples = [task.steps(task.instance(rng, LENGTH))]
    while len(slips) < CHAINS:
        how = err if len(slips) < share * CHAINS else off_by_a_little
        steps, at = task.steps(task.instance(rng, LENGTH)), rng.randrange(5, LENGTH)
        said = how(task, steps, at, rng, examples)
        if said[1] != steps[at].after:
            slips.append(wrong_value(task, steps, at, said, examples).slip)
    return [one.source for one in sources_of(slips) if one.shown]


@pytest.mark.parametrize(
    ("task", "err", "share"),
    [
        ("counters", stale_state, 1.0),
        ("counters", other_field, 0.5),
        ("counters", neighbour, 0.5),
        ("counters", example, 0.5),
        ("cycle", lookalike, 1.0),
    ],
)
def test_a_planted_source_comes_first(task, err, share):
    assert sum(named(task, err, seed, share)[:1] == [err.__name__] for seed in range(20)) >= 19


@pytest.mark.parametrize("runs", [20, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("err", [off_by_a_little, forgets_or_adds, any_number, any_element])
@pytest.mark.parametrize("task", ["counters", "count", "cycle"])
def test_random_slips_get_no_source(task, err, runs):
    assert sum(bool(named(task, err, seed)) for seed in range(runs)) <= 0.05 * runs


def named_by_answers(name, answer, seed):
    task, rng, slips = built_in(name), Random(seed), []
    while len(slips) < CHAINS:
        steps = task.steps(task.instance(rng, LENGTH))
        slips += filter(None, [wrong_answer(task, steps, answer(steps, rng))])
    return [one.source for one in sources_of([slip for slip in slips if slip.error != "0"]) if one.shown]


def an_older_red(steps, rng):
    return steps[-1].after._replace(red=rng.choice(steps).before.red)


def blue_for_red(steps, rng):
    return steps[-1].after._replace(red=steps[-1].after.blue)


def a_little_off(steps, rng):
    last, size = steps[-1].after, rng.choice([-2, -1, -1, 1, 1, 2])
    return last + size if isinstance(last, int) else last._replace(red=last.red + size)


@pytest.mark.parametrize(("answer", "source"), [(an_older_red, "stale_state"), (blue_for_red, "other_field")])
def test_final_answers_alone_show_a_planted_source(answer, source):
    assert sum(named_by_answers("counters", answer, seed)[:1] == [source] for seed in range(20)) >= 19


@pytest.mark.parametrize("task", ["counters", "count"])
def test_final_answers_that_are_a_little_off_get_no_source(task):
    assert sum(bool(named_by_answers(task, a_little_off, seed)) for seed in range(20)) <= 1


def takes_the_value_before_last(body):
    """Once in each chain of `counters`, from step 20 on."""
    _, start, changes = problem(body)
    values, lines, erred = {name: [value] for name, value in json.loads(start).items()}, [], False
    for number, change in enumerate(changes, 1):
        name, amount = change.split()
        errs = number >= 20 and not erred and len(values[name]) > 1
        values[name].append(values[name][-2 if errs else -1] + int(amount))
        erred |= errs
        lines.append(f"{number}. {change}: now {values[name][-1]}")
    return "\n".join([*lines, f"{{Result: {json.dumps({name: its[-1] for name, its in values.items()})}}}"])


@pytest.mark.lengthy
def test_a_study_names_the_source_and_points_to_its_line(serve, folder):
    design = {"tasks": ["counters"], "lengths": [30], "items": 60, "conditions": ["cot+bare"]}
    study = folder(serve(takes_the_value_before_last).url, {"examples": 1}, **design).report()
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    assert (answer["sources"][0]["source"], answer["sources"][0]["share"]) == ("stale_state", 1)
    assert answer["failures"][0]["kind"] == "wrong_update"
    assert "an older value of the state in 100%" in " ".join((study.root / "reports/answers.txt").read_text().split())
    shown = study.sh("cotscope", "show", study.items()["item_id"][0]).splitlines()
    (origin,), (wrong,) = ([line.split() for line in shown if line.startswith(sign)] for sign in (" ? ", ">> "))
    assert origin[2] == wrong[2]
    assert int(origin[-1]) + int(wrong[3].rstrip(":")) == int(wrong[-1])


@pytest.mark.lengthy
def test_a_model_that_hides_its_steps_gets_a_source_too(serve, folder):
    def behave(body):
        _, start, changes = problem(body)
        values = json.loads(start)
        for name, amount in (change.strip('"').split() for change in changes):
            values[name] += int(amount)
        return f"{{Result: {json.dumps(values | {'red': values['blue']})}}}"

    study = folder(serve(behave).url, tasks=["counters"], lengths=[30], items=40).report()
    said = " ".join((study.root / "reports/answers.txt").read_text().split())
    assert "wrong answers, the very value that it wrote follows from the value of another field in 100%" in said
