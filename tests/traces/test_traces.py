"""The trace reader, on traces written here in several ordinary wordings."""

from itertools import accumulate
from random import Random

import pytest

from cotscope import read_trace
from cotscope.params.sections import Span
from cotscope.tasks import Fold, built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of
from cotscope.traces.reader import carries_state, reader_for
from tests.support.tasks import WITH_ONE_INPUT

WORDINGS = {
    "arrows": ("\n", "{n}. {element} -> {state}"),
    "steps": ("\n", "Step {n}: '{element}' → {name} = {state}"),
    "bullets": ("\n", "- The next one is '{element}', so the {name} is now {state}."),
    "table": ("\n", "| {n} | {element} | {state} |"),
    "blocks": ("\n\n", "**Step {n}:**\n  - Element: '{element}'\n  - New {name}: {state}"),
    "prose": (" ", "Then comes '{element}'. That makes the {name} {state}."),
}
FOLDS = [name for name in WITH_ONE_INPUT if isinstance(built_in(name), Fold)]
SECOND_PAPER = [name for name in WITH_ONE_INPUT if built_in(name).level]
LETTERS = list("abbabaababbaabab")


def write(wording, steps, name="count"):
    joint, form = WORDINGS[wording]
    lines = [form.format(n=n, element=element, state=state, name=name) for n, (element, state) in enumerate(steps, 1)]
    head = f"| Step | Element | {name} |\n|---|---|---|\n" if wording == "table" else ""
    return f"Let's go through the list step by step.\n\n{head}{joint.join(lines)}\n\nSo that is all.\n{{Result: 0}}"


def counted(letters, slip_at=None):
    gains = [(letter == "a") + (index == slip_at) for index, letter in enumerate(letters)]
    return list(zip(letters, accumulate(gains), strict=True))


def verdict(text, letters=LETTERS):
    found = reader_for(built_in("count")).read(0, letters, text)
    return found and (found.step, found.kind)


@pytest.mark.parametrize("wording", WORDINGS)
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (counted(LETTERS), (None, None)),
        (counted(LETTERS, slip_at=6), (7, "wrong_update")),
        (counted([*LETTERS[:4], "a", *LETTERS[5:]]), (5, "misread")),
        (counted(LETTERS[:3] + LETTERS[4:]), (4, "skipped")),
        (counted(LETTERS[:4] + LETTERS[3:]), (5, "repeated")),
        (counted(LETTERS[:-1]), (16, "skipped")),
    ],
    ids=["none", "update", "misread", "skipped", "repeated", "stopped"],
)
def test_a_planted_error_is_named(wording, steps, expected):
    assert verdict(write(wording, steps)) == expected


def test_later_steps_are_judged_from_the_models_own_state():
    found = reader_for(built_in("count")).read(0, LETTERS, write("arrows", counted(LETTERS, slip_at=2)))
    assert found.right == [index != 2 for index in range(16)]
    assert found.line == 4


def test_a_wrong_step_that_names_no_element_is_of_no_known_kind():
    text = "\n".join(f"{n}. count: {count}" for n, (_, count) in enumerate(counted(LETTERS, slip_at=6), 1))
    assert verdict(text) == (7, "unclear")


def test_a_trace_that_stops_early_is_not_read_as_something_else():
    text = "1. b -> still 1\n2. b -> still 1\n1 is odd\n{Result: False}"
    assert reader_for(built_in("parity")).read(1, list("bbba"), text)[1:3] == (3, "skipped")


@pytest.mark.parametrize(
    "text",
    [
        "{Result: 8}",
        "There are 8 of the letter 'a' among the 16.",
        "1. Start at 0.\n2. Look at each letter.\n3. Add 1 for each 'a'.\n{Result: 8}",
        "\n".join(f"{n}. {letter} -> {'yes' if letter == 'a' else 'no'}" for n, letter in enumerate(LETTERS, 1)),
        "\n".join(f"- '{letter}' is at position {n}" for n, letter in enumerate(LETTERS, 1)),
        "\n".join(f"{n}. 'a', count {n}" for n in range(1, 7)),
        "First half: a b b a b a a b gives 4.\nSecond half: a b b a a b a b gives 4.",
    ],
)
def test_what_is_no_trace_of_steps_is_unreadable(text):
    assert verdict(text) is None


STEPS = "1. 'a' -> 1\n2. 'b' -> 1\n3. 'a' -> 2"


@pytest.mark.parametrize(
    ("name", "start", "elements", "text"),
    [
        ("count", 0, "aba", f"{STEPS}\n4. The letter 'a' occurs 2 times."),
        ("count", 0, "aba", f"{STEPS}\nCount of 'b': 1"),
        ("count", 7, "aba", f"{STEPS}\n\nAdding the start count: 7 + 2 = 9"),
        ("count", 0, "aba", "1. 'a' (count: 1)\n2. 'b'\n3. 'a' (count: 2)"),
        ("count", 0, "aaba", "1. First 'a': count = 1\n2. Second 'a': count = 2\n3. Third 'a': count = 3"),
        ("count", 0, "abaabbab", f"{STEPS}\n...\n8. 'b' -> 4"),
        ("sort", [], [5, 2, 8], "1. Start with 5: [5]\n2. Insert 2: [2, 5]\n3. Insert 8: [2, 5, 8]"),
        (
            "cycle",
            0,
            [0, 1, 1, 2, 0, 1],
            "\n".join(f"- Move {m}: now at {p}" for m, p in zip("011201", "012112", strict=True)),
        ),
        ("cycle", 0, [1, 0, 1], "1. '1': up to 1\n2. '0': stay\n3. '1': up to 2"),
        ("cycle", 0, [2, 2], "1. Move '2': position 4 (wraps around from 0)\n2. Move '2': position 3"),
        ("word-parity", 0, ["apple", "banana"], "1. apple: even = True\n2. banana: even = False"),
        ("stack", [], ["push a", "push b", "push c"], "1. push a: [a]\n2. push b: [b, a]\n3. push c: [c, b, a]"),
    ],
)
def test_a_faultless_trace_is_never_blamed(name, start, elements, text):
    found = reader_for(built_in(name)).read(start, list(elements), text)
    assert found is None or found.step is None


def test_a_right_value_among_the_operands_does_not_excuse_a_step():
    text = "1. up -> 0+1=1\n2. down -> 1-1=0\n3. stay -> still 0\n4. down -> 0-1=-1, wraps to 4"
    assert reader_for(built_in("cycle")).read(0, [1, 0, 2, 0], text).step == 2


@pytest.mark.parametrize(
    ("start", "letters", "befores", "step"),
    [(0, "abbbaa", [0, 1, 2, 3, 4], 2), (2, "abbbba", [2, 2, 3, 4, 5], 3), (0, "abbbb", [0, 1, 2, 3, 4], 2)],
)
def test_the_one_that_is_added_is_not_taken_for_the_state(start, letters, befores, step):
    lines = [f"{n + 1}. {letters[n]} -> add {before}+1={before + 1}" for n, before in enumerate(befores)]
    assert reader_for(built_in("count")).read(start, list(letters), "\n".join(lines))[1:3] == (step, "wrong_update")


def test_a_state_in_words_is_not_taken_for_what_an_idle_element_adds():
    text = "1. apple -> even\n2. banana -> odd\n3. apple -> even\n4. apple -> even"
    assert read_trace("word-parity", ["apple", "banana", "apple", "apple"], text) == (3, "wrong_update")


def test_numbers_that_fit_a_short_input_by_chance_are_no_running_state():
    assert not carries_state(built_in("modular-sum"), [2, -3, 4], "1. +2 -3 = -1\n2. +4 = 4\n{Result: 4}")


def test_a_start_state_that_is_ignored_is_an_error():
    assert reader_for(built_in("count")).read(7, list("aba"), STEPS + "\n{Result: 2}")[1:3] == (1, "wrong_update")


def trace(name, wording, seed, slip):
    """Gives the input and a trace in which, at step `slip`, the state goes wrong and is carried on from there."""
    task = built_in(name)
    given = draw_item(task, seed, Span(min=20, max=35), 0).input
    state, steps, rng = task.start, [], Random(seed)
    for number, element in enumerate(task.elements(given), 1):
        state = right = task.step(state, element)
        while number == slip and task.agree(state, right):
            state = task.step(right, task.instance(rng, 1)[0])
        shown = ("odd" if state % 2 else "even") if name == "word-parity" else task.show_state(state)
        steps.append((task.show_element(element), shown))
    return given, write(wording, steps, task.state_name)


@pytest.mark.parametrize("wording", WORDINGS)
@pytest.mark.parametrize("name", FOLDS)
def test_every_fold_is_read_with_and_without_a_slip(name, wording):
    task = built_in(name)
    for seed in range(3):
        for slip, expected in ((None, (None, None)), (9, (9, "wrong_update"))):
            given, text = trace(name, wording, seed, slip)
            assert reader_for(task).read(task.start, task.elements(given), text)[1:3] == expected
            assert carries_state(task, given, text)


@pytest.mark.parametrize("name", SECOND_PAPER)
def test_figure_4s_rule_tells_the_templates_apart(name):
    task = built_in(name)
    for index in range(40):
        given = draw_item(task, 0, Span(min=8, max=35), index).input
        start, part = (task.start, task.elements(given)) if isinstance(task, Fold) else (None, given)
        texts = {
            one: Prompter(task, templates_of(task).get(one)).worked(start, part)
            for one in ("correct", "incorrect", "neutral", "bare")
        }
        assert [one for one, text in texts.items() if carries_state(task, given, text)] == ["correct"]


@pytest.mark.parametrize("name", SECOND_PAPER)
def test_figure_4s_rule_accepts_the_correct_template_on_short_inputs(name):
    task = built_in(name)
    for index in range(60):
        given = draw_item(task, 0, Span(min=1, max=7), index).input
        start, part = (task.start, task.elements(given)) if isinstance(task, Fold) else (None, given)
        assert carries_state(task, given, Prompter(task, task.templates["correct"]).worked(start, part))


def test_reversing_from_the_front_also_counts():
    words = ["bean", "corn", "onion", "beet", "corn"]
    assert carries_state(
        built_in("reverse"), words, "\n".join(f"{words[n - 1]}: {words[:n][::-1]}" for n in range(1, 6))
    )


@pytest.mark.parametrize("slip", [False, True])
@pytest.mark.parametrize(
    ("name", "given", "text", "mistake"),
    [
        (
            "addition",
            [58476, 67385],
            "- Units: 6 + 5 = 11, write 1, carry 1\n- Tens: 7 + 8 + 1 = 16, write 6, carry 1\n"
            "- Hundreds: 4 + 3 + 1 = 8, write 8, no carry\n- Next: 8 + 7 = 15, write 5, carry 1\n"
            "- Last: 5 + 6 + 1 = 12, write 2, carry 1",
            ("= 16, write 6, carry 1", "= 9, write 9, carry 0"),
        ),
        (
            "multiplication",
            [1234, 5678],
            "Step 1: 1234 × 8 = 9,872. Running total: 9,872\nStep 2: 1234 × 70 = 86,380. Running total: 96,252\n"
            "Step 3: 1234 × 600 = 740,400. Running total: 836,652\nStep 4: 1234 × 5000 = 6,170,000. Total: 7,006,652",
            ("6,170,000. Total: 7,006,652", "6,170,000. Total: 7,006,000"),
        ),
        (
            "modular-expression",
            "((((2+4)*(3-1))+(4*4))-(1+2))",
            "= ((6 × (3 − 1)) + (4 × 4)) − (1 + 2)\n= ((6 × 2) + (4 × 4)) − (1 + 2)\n= (12 + (4 × 4)) − (1 + 2)\n"
            "= (12 + 16) − (1 + 2)\n= 28 − (1 + 2)\n= 28 − 3\n= 25",
            ("28 − 3\n= 25", "28 − 4\n= 24"),
        ),
    ],
)
def test_tasks_that_are_no_folds_in_a_models_own_words(name, given, text, mistake, slip):
    assert carries_state(built_in(name), given, text.replace(*mistake) if slip else text)
