import cProfile
import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from cotscope import extract
from cotscope.parsing.values import coerce, from_json, to_json
from tests.support.studies import FIXTURES, REPOSITORY

KINDS = {"int": int, "bool": bool, "list[int]": list[int], "list[str]": list[str]}
CASES = [json.loads(line) for line in (FIXTURES / "extraction-cases.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_case(case):
    value = extract(case["text"], KINDS[case["kind"]])
    assert (value, type(value)) == (case["expected"], type(case["expected"]))


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("### Result\n12", int, 12),
        ("## Final Answer\n12", int, 12),
        ("Result: 4\n#### Done", int, 4),
        ("#### 6\nAnd now the next part.", int, None),
        ("Answer: Let me count.\n{Result: 4}\nAnswer: X", int, 4),
        ("Result: 3\nResult: 3.5", int, None),
        ("Result: 3\nResult: True", int, None),
        ("\\boxed{3} so \\boxed{n = \\sqrt{2}}", int, None),
        ("\\boxed{2 \\pi}", int, None),
        ("Result: 2√3", int, None),
        ("\\boxed{8}, \\boxed{27}", int, None),
        ("\\boxed{8} and \\boxed{8}", int, 8),
        ("[THINK]Result: 3[/THINK]Result: 4", int, 4),
        ("<|channel|>analysis<|message|>Result: 3", int, None),
        ("<|channel|>analysis<|message|>Result: 3<|end|><|channel|>final<|message|>Result: 4", int, 4),
        ("analysisDraft Result: 3", int, None),
        ("Result: 3</think>", int, None),
        ("<think>a</think>Hm.<think>Result: 3</think>", int, None),
        ("{Result 12}", int, 12),
        ("Result = 12", int, 12),
        ("Result:\r\n```\r\n12\r\n```", int, 12),
        ("Result: 12 letters", int, 12),
        ("Result: 2 (mod 5)", int, 2),
        ('{"Result": 7, "steps": 3}', int, 7),
        ("<answer>\\boxed{7}</answer>", int, 7),
        ("result = 0\nfor letter in letters:", int, None),
        ("Result:\n1. First we count", int, None),
        ("{Result: 3 + 4}", int, None),
        ("{Result: 7 mod 5}", int, None),
        ("Step 1 result: 3\nFinal Result: 2 mod 5", int, 2),
        ("\\boxed{2 \\pmod{5}}", int, 2),
        ("Result: 3\nWait, recount.\nResult: 4!", int, 4),
        ("Result: 3\nResult: 7 (mod 5) = 2", int, None),
        ("Result: 7 ≡ 2 (mod 5)", int, None),
        ("Result: 7 → 2", int, None),
        ("{Result: 42}\nThe partial result: 40 was right.", int, 42),
        ("{Result: 1\u202f234\u202f567}", int, 1234567),
        ("Result: 3 — or 4", int, None),
        ("Result: True if the count is even and False if it is odd", bool, None),
        ("\\boxed{[a,~b]}", list[str], ["a", "b"]),
        ("Result: odd: a, even: b", list[str], None),
        ("{Result: $1.2 million}", Decimal, None),
        ("{Result: 3/4}", int, None),
        ("{Result: 3-4}", int, None),
        ("{Result: 3, 4}", int, None),
        ("{Result: 1e5}", int, None),
        ("{Result: 12,34}", int, None),
        ("{Result: 3 (or maybe 4)}", int, None),
        ("{Result: 3} or {Result: 4}", int, None),
        ("Like {Result: 3}. So {Result: 5 or 6}", int, None),
        ("{Result: True or False}", bool, None),
        ("{Result: True/False}", bool, None),
        ("{Result: Truely}", bool, None),
        ("{Result: -$1,234.50}", Decimal, Decimal("-1234.50")),
        ("<answer>onion, leek</answer>", list[str], ["onion", "leek"]),
        ("Result: the list is now reversed", list[str], None),
        ("{Result: [1, 2] or [2, 1]}", list[int], None),
        ("{Result: [1, two]}", list[int], None),
        ("\\boxed{[\\text{dog}, \\text{cat}]}", list[str], ["dog", "cat"]),
    ],
)
def test_spelling(text, kind, expected):
    assert extract(text, kind) == expected


def test_a_quoted_word_is_a_list_only_of_single_characters():
    text = "So far Result: ['b', 'a']\n{Result: 'dcba'}"
    assert extract(text, list[str], letters=True) == list("dcba")
    assert extract("{Result: 'dcba'}", list[str]) is None
    assert extract("{Result: 'ab' or 'ba'}", list[str], letters=True) is None


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 matches `(?:ab)*+` wrongly, and the equal `(?>(?:ab)*)` rightly."""
    possessive_group = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")
    sources = list((REPOSITORY / "src").rglob("*.py"))
    assert sources
    assert [path.name for path in sources if possessive_group.search(path.read_text("utf-8"))] == []


class Tupled(NamedTuple):
    balance: Decimal
    open: bool


@dataclass
class Plain:
    balance: Decimal
    open: bool


class Typed(TypedDict):
    balance: Decimal
    open: bool


class Validated(BaseModel):
    balance: Decimal
    open: bool


@pytest.mark.parametrize("kind", [Tupled, Plain, Typed, Validated])
def test_record(kind):
    expected = kind(balance=Decimal("0.10"), open=True)
    for written in ('{"balance": 0.1, "open": true}', "{'Open': True, 'balance': '0.10'}", "balance: 0.1, open: True"):
        assert extract(f"{{Result: {written}}}", kind) == expected
    assert extract('{Result: {"balance": 0.1}}', kind) is None
    assert coerce(from_json(to_json(expected)), kind) == expected


@given(st.lists(st.integers()), st.integers(), st.text(st.characters(exclude_characters="<"), max_size=40))
def test_what_is_written_is_read(numbers, number, chatter):
    assert extract(f"{chatter}\n{{Result: {numbers}}}", list[int]) == numbers
    assert extract(f"{chatter}\n{{Result: {number}}}", int) == number


@given(st.lists(st.sampled_from(["Result:", "\\boxed{", "<answer>", *"[]{}(),'\"\\ \n-+$.1a:"])).map("".join))
def test_no_text_raises_or_gives_another_type(text):
    for kind, base in ((int, int), (bool, bool), (Decimal, Decimal), (list[int], list), (Tupled, Tupled)):
        assert type(extract(text, kind)) in (base, type(None))


@pytest.mark.parametrize("piece", ["{Result: ", "Result: [", "\\boxed{", "[", "1", "1,", " ", "*", "\\text{", "'"])
def test_a_reply_that_loops_has_no_answer_and_takes_calls_in_proportion(piece):
    """Time spent within one pattern does not show in calls; `benchmarks.extraction` measures that."""

    def calls(repeats):
        with cProfile.Profile() as profile:
            assert extract("Result: " + piece * repeats, int) is None
            assert extract("Result: [" + piece * repeats, list[int]) is None
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(12_500) <= 3 * calls(5000)


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("{Result: the baker's shelf}", str, "the baker's shelf"),
        ("Answer: the bakers' shelf", str, "the bakers' shelf"),
        ("Answer: 'cats' is what I get", str, "cats"),
        (r"\boxed{\frac{2}{7}}", str, r"\frac{2}{7}"),
        (r"\boxed{x^{2} + \frac{\sqrt{3}}{2}}", str, r"x^{2} + \frac{\sqrt{3}}{2}"),
        ("Answer: Yes.", bool, True),
        ("**Answer:** no, it is odd", bool, False),
        ("Answer: No idea", bool, None),
        ("Answer: yes/no", bool, None),
        ("Answer: yes or no", bool, None),
        ("Answer: yes, maybe no", bool, None),
        ("{Result: True}\nAnswer: No, the count is not odd.", bool, True),
        ("Answer: Yes, the statement is false.", bool, None),
        ("Answer: nothing", bool, None),
    ],
)
def test_a_whole_value_is_read(text, kind, value):
    assert extract(text, kind) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\boxed{12 + \frac{3}{4}}", None),
        (r"\boxed{5 - \sqrt{2}}", None),
        (r"\boxed{2\cdot x}", None),
        ("{Result: 12", None),
        ("**42**", 42),
        ("42 or so", None),
        ("We add them.\nSo the answer is 7.", 7),
        ("The answer is 7 less than that.", None),
        ("If the answer is 7, we are done.", None),
        ("The answer is 7. Wait, no.", None),
        ("<|channel>thought\nResult: 3<channel|>Result: 4", 4),
        ("<|channel>thought\nResult: 3", None),
    ],
)
def test_formulas_replies_without_a_marker_and_drafts(text, expected):
    assert extract(text, int) == expected
