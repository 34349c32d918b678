"""Conditions, templates and experiments in words that need no manual."""

import re
from collections.abc import Iterable, Sequence

from cotscope.analysis.scores import ExperimentScores
from cotscope.protocols import condition_of
from cotscope.report.words.figures import listed
from cotscope.scores import SearchFacts

# A conversation's policies are not here: their names are what a user passes on, and say what they do.
_PROTOCOLS = {
    "direct": "no steps",
    "cot": "one chain",
    "tot": "tree of thoughts",
    "got": "graph of thoughts",
    "vote": "vote of {votes} chains",
    "ssq": "{chunks} chunks",
    "summary": "{chunks} chunks with summaries",
    "oracle": "{chunks} chunks from true states",
    "history": "{chunks} chunks with history",
    "filler": "{chunks} chunks with filler",
    "foreign": "{chunks} chunks with another's history",
}
_TEMPLATES = {"correct": "right", "incorrect": "wrong", "neutral": "neutral"}
_MOST_NAMED = 3


def condition_in_words(name: str) -> str:
    condition = condition_of(name)
    if not condition.protocol.procedure or condition.protocol.name not in _PROTOCOLS:
        return name
    words = _PROTOCOLS[condition.protocol.name].format(chunks=condition.chunks, votes=condition.votes)
    if not condition.template:
        return words
    return f"{words} ({_TEMPLATES.get(condition.template, condition.template)} template)"


def with_conditions_in_words(text: str, names: Iterable[str]) -> str:
    """Names that are words as well, such as `got`, are replaced only where they are the whole text."""
    names = list(names)
    if text.removesuffix(" †") in names:
        return text.replace(text.removesuffix(" †"), condition_in_words(text.removesuffix(" †")))
    coded = [re.escape(name) for name in names if name == "cot" or not name.isalpha()]
    # A control may be named as missing from the experiment.
    coded.append(r"(?:history|filler|ssq)-\d+(?:\+[\w-]+)?")
    pattern = rf"(?<![\w+-])(?:{'|'.join(coded)})(?![\w+-])"
    return re.sub(pattern, lambda name: condition_in_words(name[0]), text)


def template_in_words(name: str | None) -> str:
    if name == "correct":
        return "the task's own step template"
    return f'the step template "{name}"' if name else "no step template"


def title_of(experiment: ExperimentScores, searches: Sequence[SearchFacts]) -> str:
    """What an experiment does, and on what."""
    protocols = [condition.protocol for condition in experiment.conditions.values()]
    doings = {
        "the search for the horizon": any(search.chains for search in searches),
        "the search for a fix": any(search.fix for search in searches),
        "single steps in several templates": any(probes.rivals for probes in experiment.probes),
        "single steps": any(not probes.rivals for probes in experiment.probes),
        "ways to shorten a conversation": any(protocol.policy for protocol in protocols),
        "chunks against one chain": any(protocol.chunked for protocol in protocols),
        "their controls": any(protocol.chunked and not protocol.ships for protocol in protocols),
        "step templates": len({condition.template for condition in experiment.conditions.values()}) > 1,
    }
    doing = listed([words for words, is_so in doings.items() if is_so] or ["accuracy"])
    tasks = list(experiment.about.tasks)
    models = list(experiment.models or dict.fromkeys(search.model for search in searches))
    places = [_named(models, "models"), _named(tasks, "tasks")] if models else [_named(tasks, "tasks")]
    templates = {probes.template for probes in experiment.probes} - {"correct"}
    lengths = sorted({probes.length for probes in experiment.probes})
    details = [*map(template_in_words, sorted(templates)), *(f"length {length}" for length in lengths)]
    details += [f"{experiment.about.layout} list"] if experiment.about.layout else []
    return ", ".join([f"{doing[0].upper()}{doing[1:]}: {' on '.join(places)}", *details])


def _named(names: list[str], plural: str) -> str:
    return listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} {plural}"
