import json
import re
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cotscope.params.sections import Span
from cotscope.parsing.values import to_json
from cotscope.tasks import Fold, built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of
from tests.support import solvers
from tests.support.tasks import WITH_ONE_INPUT

SECOND_PAPER = [name for name in WITH_ONE_INPUT if built_in(name).level]


def independently(name, given):
    """From the raw input, not from any prompt."""
    if name in ("addition", "multiplication"):
        return given[0] + given[1] if name == "addition" else given[0] * given[1]
    if name == "modular-expression":
        return solvers.solve(name, given, [])
    if name == "odds-first":
        return given[::2] + given[1::2]
    if name == "counters":
        return tuple(
            json.loads(solvers.solve(name, '{"red": 47, "blue": 31, "green": 60, "gold": 54}', given)).values()
        )
    start = {"word-cycle": "1", "stack": "[]", "reverse": "[]", "sort": "[]"}.get(name, "0")
    return solvers.solve(name, start, list(map(str, given)))


@pytest.mark.parametrize("name", WITH_ONE_INPUT)
@given(seed=st.integers(0, 10**6), length=st.integers(1, 35), index=st.integers(0, 999))
@example(seed=0, length=1, index=0)
@example(seed=0, length=35, index=0)
def test_truth_agrees_with_an_independent_solver(name, seed, length, index):
    task = built_in(name)
    item = draw_item(task, seed, Span(min=length, max=length), index)
    assert item.truth == independently(name, item.input)
    assert task.length(item.input) == length
    task.validate(item.input)


@pytest.mark.parametrize("name", SECOND_PAPER)
@pytest.mark.parametrize("span", ["20", "20-35"])
def test_no_task_can_be_gamed(name, span):
    items = [draw_item(built_in(name), 1, Span.model_validate(span), index) for index in range(600)]
    answers = Counter(to_json(item.truth) for item in items)
    if len(answers) <= 5:
        assert len(answers) == (2 if name == "word-parity" else 5)
        assert set(answers.values()) == {600 // len(answers)}
    else:
        assert max(answers.values()) <= 30
        assert sum(item.truth == item.input for item in items) <= 30


def test_only_reachable_answers_are_drawn():
    truths = Counter(draw_item(built_in("word-cycle"), 0, Span(min=1, max=1), index).truth for index in range(60))
    assert truths == {1: 20, 2: 20, 5: 20}


def test_neighbouring_seeds_share_no_items():
    first, second = (
        {tuple(draw_item(built_in("count"), seed, Span(min=50, max=50), index).input) for index in range(100)}
        for seed in (0, 1)
    )
    assert len(first | second) == 200


@pytest.mark.parametrize("name", WITH_ONE_INPUT)
@pytest.mark.parametrize("template", ["correct", "incorrect", "neutral"])
def test_worked_examples_are_right_and_vary_in_length(name, template):
    task = built_in(name)
    turns = Prompter(task, templates_of(task)[template], examples=6).opening()
    for end in range(1, len(turns), 2):
        expected = str(solvers.solve(*solvers.problem({"messages": turns[:end]}))).replace("'", "")
        assert turns[end]["content"].endswith(f"{{Result: {expected}}}")
    assert len({turn["content"].count("\n") for turn in turns[1::2]}) > 1


@pytest.mark.parametrize("name", WITH_ONE_INPUT)
def test_the_example_inside_a_prompt_is_right(name):
    task = built_in(name)
    sample = draw_item(task, 0, Span(min=3, max=3), 0).input
    prompt = Prompter(task).solve(getattr(task, "start", None), sample, final=True)
    shown, answer = re.search(r"For example, (.*) on its own gives \{Result: (.*)\}\.", prompt).groups()
    tail = f"Start: {task.show_state(task.start)}\nList: {shown}" if isinstance(task, Fold) else f"Input: {shown}"
    body = {"messages": [{"role": "user", "content": f"{task.question}\n\n{tail}"}]}
    assert answer == str(solvers.solve(*solvers.problem(body))).replace("'", "")


def test_prompts_end_in_the_papers_form():
    count, parity, cycle = (Prompter(built_in(name)) for name in ("count", "parity", "cycle"))
    assert count.solve(7, ["a", "b"], True).endswith("\nStart count: 7\nList: ['a', 'b']")
    assert parity.solve(1, ["a", "b"], True).endswith("\nStart count: 1\nList: ['a', 'b']")
    assert cycle.solve(3, [0, 2], True).endswith("\nStart position: 3\nList: ['0', '2']")
    assert ["True" in one.solve(0, [], True) for one in (count, parity, cycle)] == [False, True, False]


@pytest.mark.parametrize("name", WITH_ONE_INPUT)
def test_neutral_is_as_long_as_the_correct_template(name):
    neutral, correct = (len(templates_of(built_in(name))[one].writes.split()) for one in ("neutral", "correct"))
    assert abs(neutral - correct) <= 1


def test_worked_examples_come_only_with_a_template():
    assert Prompter(built_in("count"), None, examples=6).opening() == []


@pytest.mark.parametrize("cover_steps", [False, True])
def test_examples_that_cover_every_step_wrap_both_ways(cover_steps):
    task = built_in("cycle")
    prompter = Prompter(task, task.templates["correct"], 2, layout="flat", cover_steps=cover_steps).with_numbers
    kinds = ["stay -> still", "4+1=5, wraps to 0", "0-1=-1, wraps to 4"]
    assert all(kind in str(prompter.opening()) for kind in kinds) == cover_steps
