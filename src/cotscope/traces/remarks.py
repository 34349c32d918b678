"""Tell the steps of a trace from the plan, legend and closing words around them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from rapidfuzz.distance import Levenshtein, Prefix

from cotscope.parsing.values import to_json

_MOST_LINES = 10
_VARIES = re.compile(r"""\[[^][]*]|\([^()]*\)|['"`]\w+['"`]|[-+]?\d+|\b(?:\w+-)?(?:first|second|third|\w+th)\b""")


def steps_among(texts: Sequence[str], written: Sequence[Any], elements: Sequence[Any]) -> slice:
    """The run of lines whose elements line up best with the input.

    Steps are worded alike. So a line at either end is a remark only if no line of the run has its wording, and steps
    that run on past the input stay in.
    """
    shapes = [_shape(text, str(element)) for text, element in zip(texts, written, strict=True)]
    reach = range(min(_MOST_LINES, len(shapes) // 2) + 1)
    heads = [size for size in reach if set(shapes[:size]).isdisjoint(shapes[size:])]
    near_the_end = [len(shapes) - size for size in reach]
    ends = [end for end in near_the_end if set(shapes[end:]).isdisjoint(shapes[:end])]
    runs = [slice(head, end) for head in heads for end in ends if head < end]
    if len(runs) == 1:
        return runs[0]
    said, true = ([to_json(element) for element in run] for run in (written, elements))
    # Remarks would make up for steps that are missing later on, so how the run begins counts first.
    return min(
        runs,
        key=lambda run: (
            -Prefix.similarity(said[run], true),
            Levenshtein.distance(said[run], true),
            run.stop - run.start,
        ),
    )


@lru_cache(maxsize=20_000)
def _shape(text: str, element: str) -> str:
    return " ".join("_" if word == element else word for word in _VARIES.sub("_", text.lower()).split())
