"""What went wrong in an answer that is a list, by the positions of its members."""

from collections.abc import Callable, Sequence
from typing import Any

# A shift must explain this many more members than their own positions do. One can be chance.
_FEWEST_SHIFTED = 2


def fault_in_list(answer: Sequence[Any], truth: Sequence[Any], agree: Callable[[Any, Any], bool]) -> str:
    """One of `missing`, `extra`, `shifted` and `misjudged`, for an answer that is not the truth.

    >>> from operator import eq
    >>> [fault_in_list(answer, "abcde", eq) for answer in ("abde", "abccde", "acdex", "abxde")]
    ['missing', 'extra', 'shifted', 'misjudged']
    """
    if len(answer) != len(truth):
        return "missing" if len(answer) < len(truth) else "extra"
    wrong = [place for place, pair in enumerate(zip(answer, truth, strict=True)) if not agree(*pair)]
    said, true = (part[wrong[0] : wrong[-1] + 1] for part in (answer, truth)) if wrong else ((), ())
    in_place = len(said) - len(wrong)
    moved = max(sum(map(agree, said[1:], true)), sum(map(agree, said, true[1:])))
    return "shifted" if moved >= in_place + _FEWEST_SHIFTED and moved > len(said) / 2 else "misjudged"
