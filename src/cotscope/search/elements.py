"""What the true results of single elements tell a search: which to show as examples, and which are misjudged."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from cotscope.scores import Judged, Misjudged, MisjudgedSort
from cotscope.search.trials import Trial
from cotscope.tasks.each_form import Each, Example
from cotscope.tasks.wording import placeholders

_FEWEST_EXAMPLES, _MOST_EXAMPLES = 4, 12
_LONGEST_EXAMPLE = 600
_SORTS_SHOWN = 3


def with_chosen_examples(each: Each, trials: Sequence[Trial]) -> Each:
    """The user's examples, and after them one of each sort of element. Those that the model got wrong come first.

    Nothing is added where it got none wrong, or where the prompt names a field, on which a result may then depend.
    """
    shown = {example.element for example in each.examples}
    sorts = [
        list({one.element: one for one in sort if one.element not in shown and _is_short(one)}.values())
        for sort in _by_sort(each, trials)
    ]
    if placeholders(each.prompt) or all(one.right for sort in sorts for one in sort):
        return each
    wrong_first = [sorted(sort, key=lambda one: one.right) for sort in sorts if sort]
    in_turn = [one for turn in zip_longest(*wrong_first) for one in turn if one]
    count = min(_MOST_EXAMPLES, max(_FEWEST_EXAMPLES, len(wrong_first)))
    chosen = [Example(element=one.element, result_json=one.truth_json) for one in in_turn[:count]]
    return each.model_copy(update={"examples": (*each.examples, *chosen)})


def misjudged(each: Each, trials: Sequence[Trial]) -> Misjudged | None:
    """Of elements that were each asked alone. None where their true results are not known."""
    sorts = _by_sort(each, trials)
    worst = [
        MisjudgedSort(example=wrong[0], wrong=len(wrong), elements=len(sort))
        for sort in sorts
        if (wrong := [one for one in sort if not one.right])
    ]
    if not sorts:
        return None
    wrong_in_all = sum(sort.wrong for sort in worst)
    return Misjudged(elements=sum(map(len, sorts)), wrong=wrong_in_all, sorts=worst[:_SORTS_SHOWN])


def _by_sort(each: Each, trials: Sequence[Trial]) -> list[list[Judged]]:
    """The sort with most errors comes first.

    Where results are labels, elements are of one sort if they have one label. Otherwise they are if they read alike
    but for their numbers.
    """
    has_labels = each.kind == "bool" or (each.kind == "text" and bool(each.choices))
    sorts: dict[str, list[Judged]] = defaultdict(list)
    for judged in (one for trial in trials for one in trial.elements):
        sorts[judged.truth_json if has_labels else re.sub(r"\d[\d.,]*", "0", judged.element)].append(judged)
    return sorted(sorts.values(), key=lambda sort: (-sum(not one.right for one in sort), -len(sort)))


def _is_short(judged: Judged) -> bool:
    return len(judged.element) + len(judged.truth_json) <= _LONGEST_EXAMPLE
