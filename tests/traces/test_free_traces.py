"""The trace reader on traces with talk around them, and with steps left out, grouped or redone."""

import json
from random import Random

import pandas as pd
import pytest

from benchmarks.free_traces import TRACES, table
from cotscope import UserError, read_trace
from cotscope.scoring.logs.grading import score_file
from cotscope.tasks import built_in
from tests.support.studies import FIXTURES, REPOSITORY

CASES = [json.loads(line) for line in (FIXTURES / "trace-cases.jsonl").read_text("utf-8").splitlines()]
STEPS = [
    "{n}. '{element}' -> {state}",
    "Step {n}: '{element}' → {name} = {state}",
    "- '{element}': {name} is now {state}",
    "| {n} | '{element}' | {state} |",
    "Next is '{element}', so the {name} becomes {state}.",
]
SET_UPS = ["", "The {name} is 0 at first.", "- We hold a {name} of 0.\n- Each '{first}' changes it by 1."]
PLANS = ["", "1. Begin with a {name} of 0.\n2. Visit each element.\n3. Whenever we meet '{first}', change it by 1.\n"]
LEGENDS = ["", "Rules:\n- '{first}' adds 1 or so.\n- '{second}' is worth 0, or else -1.\n"]
CLOSINGS = [
    "",
    "Having read it all, '{first}' leaves us at {state}.",
    "- Check: '{second}' came up, and {state} stands.",
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["shape"])
def test_case(case):
    assert read_trace(case["task"], case["input"], case["response"]).first_wrong_step == case["first_wrong_step"]


def mixed(rng, slip):
    task = built_in(rng.choice(["count", "parity", "cycle", "word-parity"]))
    given, form, state, lines = task.instance(rng, rng.randint(12, 30)), rng.choice(STEPS), task.start, []
    wrong = rng.randint(1, len(given)) if slip else None
    words = {"name": task.state_name, "first": task.alphabet[0], "second": task.alphabet[1]}
    for n, element in enumerate(given, 1):
        state = task.step(state, element)
        state = task.step(state, 1 if task.name == "cycle" else task.alphabet[0]) if n == wrong else state
        lines.append(form.format(n=n, element=element, state=state, **words))
    before = [rng.choice(kind).format(**words) for kind in (SET_UPS, PLANS, LEGENDS)]
    text = "\n".join([*before, *lines, "", rng.choice(CLOSINGS).format(state=state, **words), "Result: 0"])
    return read_trace(task, given, text), wrong, text


def test_no_faultless_trace_gets_a_mark():
    rng = Random(0)
    read = [mixed(rng, slip=False) for _ in range(600)]
    assert [text for verdict, _, text in read if verdict and verdict.first_wrong_step] == []
    assert sum(verdict is not None for verdict, _, _ in read) >= 570


def test_first_wrong_steps_are_found():
    rng = Random(1)
    read = [mixed(rng, slip=True) for _ in range(600)]
    assert sum(bool(verdict) and verdict.first_wrong_step == wrong for verdict, wrong, _ in read) >= 570


def test_real_prose_gets_no_mark_on_a_right_step_and_the_figures_that_the_docs_give():
    for row in map(json.loads, TRACES.read_text("utf-8").splitlines()):
        verdict = read_trace(row["task"], row["input"], row["response"])
        assert verdict is None or verdict.first_wrong_step == row["first_wrong_step"], row["response"]
    assert table() in (REPOSITORY / "docs/method/benchmarks.md").read_text("utf-8")


def test_subtotals_of_groups_are_no_slips():
    text = "a b a a -> 3\nb b a b -> 1\na a b a -> 3\nResult: 7"
    assert read_trace("count", list("abaabbabaaba"), text) is None


def numbered(steps):
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps.split("; "), 1))


@pytest.mark.parametrize(
    ("letters", "steps"),
    [
        ("abaab", "a - Count: 1; b - Count: 1; a - Count: 2; a - Count: 3; b - Count: 2"),
        ("ababb", "'a', the count is 1; 'b', adding 0; 'a', adding 1; 'b', adding 0; 'b', adding 0"),
        ("bbbab", "After the first three, all 'b', the count is 0; 'a', so the count is 1; 'b', so the count is 1"),
        ("abbaa", "'a', 1 time; 'b', no 'a'; 'b', no 'a'; 'a', 1 time; 'a', 1 time"),
        ("aabab", "'a' - 1 time; 'a' - 2 times; 'b' - 0 times; 'a' - 3 times; 'b' - 1 time"),
    ],
    ids=["a count of each letter", "what each adds", "several at once", "only what a adds", "other numbers beside b"],
)
def test_other_sound_ways_of_counting_get_no_mark(letters, steps):
    verdict = read_trace("count", list(letters), numbered(steps) + f"\nResult: {letters.count('a')}")
    assert verdict is None or verdict.first_wrong_step is None


@pytest.mark.parametrize("step", ["'b', the count is {}", "'b', Counter = {}", "Start count is {}"])
def test_values_that_are_worded_as_states_are_judged_however_many_are_wrong(step):
    steps = "; ".join(step.format(count) for count in range(5))
    assert read_trace("count", list("bbbbb"), numbered(steps) + "\nResult: 4").first_wrong_step == 2


@pytest.mark.parametrize("task", ["count", "parity"])
@pytest.mark.parametrize(("counts", "step"), [((1, 1, 2, 3, 3), None), ((1, 1, 1, 2, 1), 3)])
@pytest.mark.parametrize(
    ("opening", "first", "line"),
    [
        ("", "", "Count of 'a' is {count} (at position {place})."),
        ("0. Count of 'a': 0\n", "", "Count of 'a': {count}"),
        ("", "Start with the first element: ", "'{letter}'. Count = {count}."),
    ],
    ids=["places", "a line for the start", "a first step that reads like a plan"],
)
def test_what_stands_beside_the_counts_does_not_hide_them(task, counts, step, opening, first, line):
    lines = [line.format(count=count, place=at + 1, letter="abaab"[at]) for at, count in enumerate(counts)]
    assert read_trace(task, list("abaab"), opening + numbered(first + "; ".join(lines))).first_wrong_step == step


def test_what_a_step_adds_is_not_taken_for_the_count():
    steps = "'a', the count is 1; 'b', adding 0 to it; 'a', adding 1 to it; 'b', subtracting 1 from it"
    assert read_trace("count", list("abab"), numbered(steps) + "\nResult: 1") is None


@pytest.mark.parametrize(("last", "step"), [(1, None), (3, 5)])
def test_a_copy_of_the_input_is_not_taken_for_the_steps(last, step):
    work = ["- stay, so still at position 0"] * 4 + [f"- up to position {last}"]
    text = "\n".join([numbered("Stay; Stay; Stay; Stay; Up"), "Starting from position 0:", *work, f"Result: {last}"])
    assert read_trace("cycle", [0, 0, 0, 0, 1], text).first_wrong_step == step


@pytest.mark.parametrize(
    ("moves", "steps", "step"),
    [
        ([2, 1, 2, 2, 0], "down to position 4; up to position 3; down to position 1; down to position 0", 2),
        ([1, 0, 2, 2, 2, 2], "up to position 1; stay at position 1; down to position 4; down to position 3", 3),
        ([0, 0, 2, 1, 2], "stay from 0 to 0; down from 0 to 4; up from 4 to 0; down from 0 to 4", 2),
        ([2, 1, 1, 1, 1], "down, now 4; up, now 3; up, now 4; up, now 5; up, now 6\nThat wraps to 1", 2),
        ([1, 1, 0, 0, 2], "move up to position 1; move right to position 2; move left to position 1; now 1; now 0", 3),
    ],
    ids=["no idle moves", "a stride that ends wrong", "old and new states", "wraps at both ends", "left and right"],
)
def test_a_trace_with_several_faults_is_marked_at_the_first(moves, steps, step):
    assert read_trace("cycle", moves, numbered(steps) + "\nResult: 2").first_wrong_step == step


@pytest.mark.parametrize(
    ("second", "step"),
    [
        ("down to position 4 (as 1 is before 0)", 2),
        ("down to position 0 (it was 1)", None),
    ],
)
def test_numbers_in_brackets_only_explain_the_state_before_them(second, step):
    steps = f"up to position 1; {second}; stay at position 0; up to position 1; up to position 2"
    assert read_trace("cycle", [1, 2, 0, 1, 1], numbered(steps) + "\nResult: 2").first_wrong_step == step


@pytest.mark.parametrize(("letters", "step"), [("aaabbb", None), ("aaabba", 6)])
def test_a_step_on_the_following_letters_takes_their_whole_run(letters, step):
    steps = "The first three letters are 'a', count 3; Next is 'b', count 3; The following letters are 'b', count 3"
    verdict = read_trace("count", list(letters), numbered(steps) + "\nResult: 3")
    assert verdict.first_wrong_step == step


def test_a_total_for_each_letter_is_no_trace():
    assert read_trace("count", list("bbbbbba"), numbered("There are 7 'b's; There is 1 'a'") + "\nResult: 1") is None


def test_a_list_that_is_copied_from_the_prompt_holds_no_steps():
    work = "Step 1: Identify the count of 'a'.\n- The letter 'a' appears once.\nStep 2: Update it.\n- Initial count: 0"
    text = f"0. Start count: 0\nList: {list('bbbbbba')}\n\n{work}\n- New count: 0 + 1 = 1\n\nResult: 1"
    assert read_trace("count", list("bbbbbba"), text) is None


def test_hits_are_marked_at_the_first_wrong_place():
    text = "\n".join(f"- position {place}: 'a' (count = {count})" for count, place in enumerate([1, 2, 4, 7], 1))
    assert read_trace("count", list("abaabbab"), text) == (2, "misread")


def test_a_task_without_steps_is_refused():
    with pytest.raises(UserError, match="no fold"):
        read_trace("addition", [12, 34], "46")


@pytest.mark.parametrize(("third", "step"), [(2, None), (3, 3)])
@pytest.mark.parametrize("rest", ["", "\n", "\n6", "\n6. b -> cou", "\n6. b -> count 1"])
def test_a_trace_that_breaks_off_is_judged_as_far_as_it_goes(third, step, rest):
    counts = [1, 1, third, third + 1, third + 1]
    text = "\n".join(
        f"{n}. {letter} -> count {count}" for n, letter, count in zip(range(1, 6), "abaab", counts, strict=True)
    )
    assert read_trace("count", list("abaabbabab"), text + rest).first_wrong_step == step


def test_a_trace_that_stops_early_and_gives_a_result_has_skipped_the_rest():
    text = "1. a -> count 1\n2. b -> count 1\n3. a -> count 2\n4. b -> count 2\n{Result: 2}"
    assert read_trace("count", list("ababa"), text) == (5, "skipped")


def test_the_sound_steps_of_a_cut_off_trace_count_as_do_its_wrong_ones(tmp_path):
    texts = [f"1. a -> 1\n2. b -> 1\n3. a -> 2\n4. a -> {state}\n5. b" for state in (3, 4)]
    rows = [{"task": "count", "input": list("abaabb"), "response": one, "finish_reason": "length"} for one in texts]
    (tmp_path / "cut.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    score_file(tmp_path / "cut.jsonl", tmp_path, {})
    items = pd.read_parquet(tmp_path / "items.parquet").fillna({"first_wrong_step": 0})
    assert items[["outcome", "steps_followed", "first_wrong_step"]].to_numpy().tolist() == [
        ["truncated", 4, 0],
        ["truncated", 4, 4],
    ]
    (cell,) = json.loads((tmp_path / "study.json").read_text())["cells"]
    assert (cell["steps_read"], cell["steps_right"]) == ([2, 2, 2, 2], [2, 2, 2, 1])


def test_a_total_that_the_lost_end_might_have_wrapped_gets_no_mark():
    text = "\n".join(f"{n}. down -> total {-n}" for n in range(1, 6))
    assert read_trace("cycle", [2] * 9, text) is None
