"""The key `each`: its mistakes, the reading of its replies, and the combining."""

import json
from decimal import Decimal

import pytest

from cotscope.errors import UserError
from cotscope.kinds.loading import load_task
from cotscope.params.fields import validate
from cotscope.replies import Reply
from cotscope.tasks.each.combining import NoTotal, Total
from cotscope.tasks.each.keys import EachKeys, each_of
from cotscope.tasks.each.lines import Doubt, result_alone, results_in
from cotscope.tasks.each.results import Results, on_one_line
from tests.support.elements import LEDGER, MESSAGES, ledger, messages

DOUBT = Doubt()
ELEMENTS = ["We pay $10 for stock.", "We pay $10 in rent.", "We get $5."]
ORDERS = [{"who": "Hotel", "n": 2}, {"who": "school", "n": 3}, {"who": "hotel", "n": 4}]


def each(**keys):
    return each_of(validate(EachKeys, {"prompt": "What?", "kind": "int"} | keys), ())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"combine": "total"}, 'each: combine: unknown way to combine "total"'),
        ({"combine": None}, "each: combine: is missing. Say how"),
        ({"combine": "mean"}, "mean cannot go on from this task's start"),
        ({"combine": "count"}, "Make that bool, or use sum"),
        ({"combine": {"sum": "amount"}}, "names a field, but `each.kind` is decimal"),
        ({"kind": "text"}, "sum needs numbers"),
        ({"kind": "record"}, "needs the field to sum"),
        ({"pick": "max"}, "Add `by`"),
        ({"prompt": "Read {{ list }}"}, "each: prompt: the elements are put after it for you"),
        ({"prompt": "For {{ shop }}"}, 'unknown placeholder "shop"'),
        ({"finish": "Round it."}, r"each: finish: must hold \{\{ state \}\}"),
        ({"examples": {"We pay $1.": "much"}}, "each: examples: 'much' is not a number"),
        ({"examples": ["We pay $1."]}, "must map elements to their results"),
        ({"choices": ["up", "down"]}, 'each: choices: "up" is not of the kind decimal'),
        ({"choices": []}, "each: choices: must be a list"),
        ({"example": {}}, 'Did you mean "examples"'),
        ({"kind": "record", "combine": {"sum": "m"}, "examples": {"a": {"n": 1}}}, 'unknown field "m"'),
    ],
)
def test_a_mistake_is_refused_with_its_key(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        load_task(ledger(tmp_path, rows=1, each=LEDGER["each"] | changes))


def test_true_results_must_combine_into_the_truth(tmp_path):
    keys = {"columns": LEDGER["columns"] | {"results": "changes"}}
    assert len(load_task(ledger(tmp_path, rows=2, **keys)).items_from_data[0].results) == 12
    with pytest.raises(UserError, match=r"changes: `each.combine` makes .* of its true results, but its truth is"):
        load_task(ledger(tmp_path, rows=2, each=LEDGER["each"] | {"combine": "max"}, **keys))


def test_a_truth_that_is_no_choice_is_refused_with_its_row(tmp_path):
    with pytest.raises(UserError, match=r'topics\.csv: .*: category: "pin" is not among the choices'):
        load_task(messages(tmp_path, rows=3, each=MESSAGES["each"] | {"choices": ["Delivery", "refund"]}))


def test_a_row_that_is_shown_as_an_example_is_not_tested(tmp_path):
    shown = MESSAGES["each"] | {"examples": {"Where is my code number 0": "pin"}}
    assert [row.truth for row in load_task(messages(tmp_path, rows=3, each=shown)).items_from_data] == [
        "delivery",
        "refund",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. -10\n2. -10\n3. 5", [-10, -10, 5]),
        ("Here you are:\n```\n1) **-$10**\n2) −10\n3) +5.\n```\n\nThat is all.", [-10, -10, 5]),
        ("1. -10\n2. ten\n3. 5", [-10, DOUBT, 5]),
        ("1. -10\n2. null\n3. 5", [-10, DOUBT, 5]),
        ("1. -10\n2. -10\nor perhaps 10\n3. 5", [-10, DOUBT, 5]),
        ("1. -10\n2. 5", [DOUBT] * 3),
        ("1. -10\n3. 5", [DOUBT] * 3),
        ("1. -10\n2. -10\n3. -10\n4. 5", [DOUBT] * 3),
        ("1. -10\n2. We get $5. -> 5\n3. 5", [DOUBT] * 3),
    ],
)
def test_without_an_echo_a_missing_line_puts_the_whole_call_in_doubt(text, expected):
    assert results_in(Reply(text=text), ELEMENTS, Results(each()), echo=False) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. We pay $10 for stock. -> -10\n3. we get $5 → 5", [-10, DOUBT, 5]),
        ("1. We pay $10 for stock. -> -10\n2. We get $5. -> 5", [-10, DOUBT, DOUBT]),
        ("1. We pay $100 for stock. -> -100\n2. We pay $10 in... -> -10\n3. 5", [DOUBT, -10, DOUBT]),
        ("1. We pay $10 -> -10\n3. We get $5. -> 5", [DOUBT, DOUBT, 5]),
        ("3. We get $5. -> 5\n3. We get $5. -> -5", [DOUBT] * 3),
    ],
)
def test_an_echo_keeps_the_lines_that_it_vouches_for(text, expected):
    assert results_in(Reply(text=text), ELEMENTS, Results(each()), echo=True) == expected


def test_the_last_line_of_a_reply_that_was_cut_off_is_not_trusted():
    reply = Reply(text="1. We pay $10 for stock. -> -10\n2. We pay $10 in rent. -> -1", finish_reason="length")
    assert results_in(reply, ELEMENTS, Results(each()), echo=True) == [-10, Doubt("truncated"), Doubt("truncated")]


@pytest.mark.parametrize(
    ("keys", "text", "expected"),
    [
        ({}, "Result: 7", 7),
        ({}, "It is a gain.\n7", 7),
        ({}, "7\nor\n8", DOUBT),
        ({"kind": "text", "choices": ["card_arrival", "pin"]}, "Card arrival.", "card_arrival"),
        ({"kind": "text", "choices": ["card_arrival", "pin"]}, "not pin", DOUBT),
        ({"kind": "text"}, "I can't help with that.", Doubt("refused")),
        ({"kind": "text"}, "=1+1", "=1+1"),
        ({"kind": "text", "prompt": "The town, or null."}, "null", None),
        ({"kind": "record", "examples": {"a": {"n": 1}}}, '```json\n{\n"N": "2"\n}\n```', {"n": 2}),
        ({"kind": "record", "examples": {"a": {"n": 1}}}, '{"m": 2}', DOUBT),
        ({"kind": "list", "choices": ["a", "b"]}, "['A', 'b']", ["a", "b"]),
    ],
)
def test_a_result_alone(keys, text, expected):
    assert result_alone(Reply(text=text), "x", Results(each(**keys))) == expected


@pytest.mark.parametrize("text", ["", "two\nlines", "a\u20282. b", "null", '"quoted"', " spaced ", "a -> b"])
def test_any_text_comes_back_as_it_was(text):
    reply = "\n".join(f"{n}. {on_one_line(one)} -> {json.dumps(one)}" for n, one in enumerate([text, "other"], 1))
    assert len(reply.splitlines()) == 2
    assert results_in(Reply(text=reply), [text, "other"], Results(each(kind="text")), echo=True) == [text, "other"]


@pytest.mark.parametrize(
    ("keys", "start", "results", "expected"),
    [
        ({"combine": "sum", "kind": "decimal"}, Decimal("0.1"), [Decimal("0.2"), None], Decimal("0.3")),
        ({"combine": "count", "kind": "bool"}, 2, [True, False, True], 4),
        ({"combine": "mean"}, None, [1, None, 2], Decimal("1.5")),
        ({"combine": "min"}, None, [4, 0, 2], 0),
        ({"combine": "max"}, 9, [4, 2], 9),
        ({"combine": "last", "kind": "text"}, "hall", ["shed", None], "shed"),
        ({"combine": "join", "kind": "list"}, None, [["a"], [], ["b", "a"]], ["a", "b", "a"]),
        ({"combine": {"sum": "n", "by": "who"}, "kind": "record"}, {"HOTEL": 1}, ORDERS, {"HOTEL": 7, "school": 3}),
        ({"combine": {"count": None, "by": "who"}, "kind": "record"}, None, ORDERS, {"Hotel": 2, "school": 1}),
        ({"combine": {"sum": "n", "by": "who"}, "pick": "min", "kind": "record"}, None, ORDERS, "school"),
    ],
)
def test_combining(keys, start, results, expected):
    total = Total(each(**keys).combine, start)
    total.add(results)
    assert total.value() == expected


def test_a_tie_is_no_answer():
    total = Total(each(kind="record", combine={"mean": "n", "by": "who", "pick": "max"}).combine)
    total.add(ORDERS)
    with pytest.raises(NoTotal, match='"Hotel" and "school" tie, at 3'):
        total.value()
