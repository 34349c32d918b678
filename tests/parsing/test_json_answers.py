"""JSON as models write it."""

import json
from decimal import Decimal

import pytest

from cotscope.tasks.answer_format import AnswerFormat
from tests.support.studies import FIXTURES

CASES = [json.loads(line) for line in (FIXTURES / "json-cases.jsonl").read_text().splitlines()]
read = AnswerFormat.model_validate({"json": "total"}).read


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_the_number_is_exact_or_none(case):
    assert read(case["text"], Decimal) == (case["expected"] and Decimal(case["expected"]))


@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [
        ('{"total": -0.50,}', Decimal, Decimal("-0.50")),
        ('{"total": 5 // the sum\n}', int, 5),
        ('{"total": 5 /* the sum */}', int, 5),
        ('{"total": 5 # the sum\n}', int, 5),
        pytest.param('{"line": 1}\n' * 2500 + '{"total": 5}', int, 5, id="after many lines of JSON"),
        ('{"total": 5, "detail": {"total": 2},}', int, 5),
        ('{Result: {"total": 5}}', int, 5),
        ("{total: [1,200,3],}", list[int], [1, 200, 3]),
        ("{total: {a: 1.10, b: 2},}", dict[str, Decimal], {"a": Decimal("1.10"), "b": 2}),
        ("{total: 'shelf 12, row 3',}", str, "shelf 12, row 3"),
        ("{total: True}", bool, True),
        ('{"total": 1041,50}', Decimal, None),
        ('{"total": 5 or 6}', int, None),
        ('{"total": 2 * 3}', int, None),
        ('{"total": 1/2}', Decimal, None),
        ('{"total": 1 000}', int, None),
        ('{"total": [1, 2, ...]}', list[int], None),
        ('{"total": ["a", ..., "z"]}', list[str], None),
        ('{"total": −12.50}', Decimal, Decimal("-12.50")),
        ("{'total': [−1, 2]}", list[int], [-1, 2]),
        ("{'total': 'a // b'}", str, "a // b"),
        ("{“total”: 7}", int, 7),
        ('{\n // corrected\n "total": 7}', int, 7),
        ('{"note": "a }", "total": 5,}', int, 5),
        ('{"total": true or false}', bool, None),
        ('{"total": [1,2] + [3]}', list[int], None),
        ("{total: <5}", int, None),
        ('{"total": 12, "steps": [{"total": 3}, {"total": 7}]', int, None),
        ('{"total": }', int, None),
        ('{"total": }', str, None),
        ('{"total": 10', int, None),
        ('{"total": {' * 3000, int, None),
    ],
    ids=lambda given: str(given)[:40],
)
def test_a_broken_last_object_never_gives_the_drafts_value(last, kind, value):
    assert read(f'So far {{"total": 900}}. Then {last}', kind) == value


def test_other_braces_after_the_answer_change_nothing():
    assert read(r'{"total": 3} since \frac{6}{2} and {note: fine}. The total: 4 was wrong.', int) == 3


@pytest.mark.parametrize("after", ['Breakdown: {"Total": 7}', 'The format was {"total": <number>}.'])
def test_a_placeholder_or_another_key_is_no_later_answer(after):
    assert read(f'{{"total": 12}}\n{after}', int) == 12
