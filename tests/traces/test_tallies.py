"""The trace reader on sound ways of counting other than one element and one state a step."""

from itertools import accumulate, groupby
from random import Random

import pytest

from cotscope import read_trace
from cotscope.tasks import built_in
from cotscope.traces.reader import reader_for


def numbered(steps):
    return "\n".join(f"Step {number}: {step}" for number, step in enumerate(steps, 1))


def adds(letters):
    return [int(letter == "a") for letter in letters]


def counts(letters):
    return list(accumulate(adds(letters)))


def places(letters, letter="a"):
    return [place for place, one in enumerate(letters, 1) if one == letter]


def row(label, values):
    return f"{label}: {', '.join(map(str, values))}"


def in_runs(letters):
    steps, count = [], 0
    for letter, run in groupby(letters):
        size = len(list(run))
        count += size * (letter == "a")
        which = f"{size} elements are" if size > 1 else "element is"
        steps.append(f"The next {which} '{letter}', so the count is {count}.")
    return numbered(steps)


def own_counts(letters):
    return [letters[: at + 1].count(letter) for at, letter in enumerate(letters)]


SOUND = {
    "a row": lambda given: row("Running count", counts(given)),
    "a row from the start": lambda given: row("Running count", [0, *counts(given)]),
    "a row of the hits' counts": lambda given: row("We count", range(1, given.count("a") + 1)),
    "a row of the hits' counts from the start": lambda given: row("We count", range(given.count("a") + 1)),
    "a row of what each adds": lambda given: row("What each adds to the count", adds(given)),
    "a row of places": lambda given: row("To count, the places of 'a'", places(given)),
    "a row with 0 for b": lambda given: row("Count", map(int.__mul__, counts(given), adds(given))),
    "what each adds": lambda given: numbered(f"'{one}' gives {int(one == 'a')}" for one in given),
    "what each adds, unnamed": lambda given: numbered(f"The next one gives {one}" for one in adds(given)),
    "each letter's own count": lambda given: numbered(map("'{}' - {} so far".format, given, own_counts(given))),
    "each letter's place": lambda given: numbered(f"'{one}' is no. {at}" for at, one in enumerate(given, 1)),
    "hits by place": lambda given: numbered(f"An 'a' stands at position {place}." for place in places(given)),
    "hits by index": lambda given: numbered(f"An 'a' stands at index {place - 1}." for place in places(given)),
    "hits from the end": lambda given: numbered(f"An 'a' is at index {place}." for place in places(given)[::-1]),
    "hits, counted": lambda given: numbered(f"Another 'a' makes {n + 1}." for n in range(given.count("a"))),
    "hits, found and then counted": lambda given: numbered(
        step
        for n in range(given.count("a"))
        for step in (f"Find the {'next' if n else 'first'} 'a'. That is 1 more 'a'.", f"The count is {n + 1}.")
    ),
    "hits, and then the rest": lambda given: numbered(
        [f"The {'next' if n else 'first'} 'a' makes {n + 1}." for n in range(given.count("a"))]
        + [f"The rest are 'b', so the count is {given.count('a')}."]
    ),
    "hits by index, counted": lambda given: numbered(
        step
        for n, place in enumerate(places(given))
        for step in (f"The {'next' if n else 'first'} 'a' is at position {place - 1}.", f"Now it is {n + 1}.")
    ),
    "the b's by place": lambda given: numbered(f"A 'b' stands at position {one}." for one in places(given, "b")),
    "runs": in_runs,
    "pairs": lambda given: numbered(
        f"The next 2 letters hold {given[at : at + 2].count('a')} of 'a'." for at in range(0, len(given), 2)
    ),
    "both counts": lambda given: numbered(
        f"'{given[at - 1]}' -> a: {count}, b: {at - count}" for at, count in enumerate(counts(given), 1)
    ),
    "what is left": lambda given: numbered(
        f"'{given[at - 1]}', count {count}, {len(given) - at} left" for at, count in enumerate(counts(given), 1)
    ),
    "from the end": lambda given: numbered(map("'{}', so the count is {}".format, given[::-1], counts(given[::-1]))),
    "a plan": lambda given: numbered(["Set the count to 0.", "Take a letter.", "An 'a' adds 1.", "A 'b' adds 0."]),
}


@pytest.mark.parametrize("task", ["count", "parity"])
@pytest.mark.parametrize("way", SOUND)
def test_a_sound_way_of_counting_gets_no_mark(task, way):
    rng, fold = Random(0), built_in(task)
    for length in [5, 6, 8, 12, 20] * 6:
        given = fold.instance(rng, length)
        text = f"{SOUND[way](given)}\nResult: {fold.truth(given)}"
        verdict = read_trace(task, given, text)
        assert verdict is None or verdict.first_wrong_step is None, f"{given}\n{text}"


@pytest.mark.parametrize("way", ["a row", "a row from the start", "what each adds", "hits by place", "runs"])
@pytest.mark.parametrize(("seen", "step"), [("abbaaabbab", 6), ("abbaabbbbb", 9)])
def test_a_misread_letter_is_found_in_them(way, seen, step):
    text = f"{SOUND[way](list(seen))}\nResult: {seen.count('a')}"
    assert read_trace("count", list("abbaabbbab"), text).first_wrong_step == step


def test_what_each_element_adds_is_no_running_state():
    verdict = reader_for(built_in("count")).read(0, list("abbaabbbab"), SOUND["what each adds"]("abbaabbbaa"))
    assert (verdict.step, verdict.kind, verdict.has_states) == (10, "misread", False)


def test_a_trace_that_begins_with_the_first_hit_and_takes_every_letter_is_judged_letter_by_letter():
    steps = ["The first 'a', so the count is 1.", "An 'a', so the count is 2.", "A 'b', so the count is 2."]
    steps += ["A 'b', so the count is 2.", "An 'a', so the count is 3."]
    assert read_trace("count", list("ababa"), numbered(steps)).first_wrong_step == 2


def test_the_number_of_an_iteration_is_no_count():
    lines = [f"Iteration {at}: letter = 'a', counter = {at - 1}" for at in range(1, 7)]
    assert read_trace("count", list("aaaaaa"), "\n".join(lines)).first_wrong_step == 1


def test_one_line_that_sums_up_the_input_has_skipped_nothing():
    assert read_trace("count", list("bbbbb"), "Step 1: All are 'b', so the count is 0.\nResult: 0") is None


def test_a_right_total_does_not_excuse_a_wrong_place():
    steps = ["The first 'a' is at position 1.", "The next 'a' is at position 2.", "The count is 2."]
    assert read_trace("count", list("abbab"), numbered(steps) + "\nResult: 2") == (2, "misread")
