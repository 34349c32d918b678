"""One answer for each model and task: how far it gets, why it fails, and what fixes it."""

from dataclasses import dataclass, field

from cotscope.analysis.causes import Cause, causes_from
from cotscope.analysis.probes import probes_in
from cotscope.analysis.scores import Scores


@dataclass
class Answer:
    model: str
    task: str
    horizon: None = None
    causes: list[Cause] = field(default_factory=list)
    fix: None = None
    notes: list[str] = field(default_factory=list)


def answers_of(scores: Scores) -> list[Answer]:
    settings = probes_in(scores.probes, by_length=False)
    places = [(cell.model, cell.task) for cell in scores.about.cells] + [(one.model, one.task) for one in settings]
    answers = []
    for model, task in sorted(dict.fromkeys(places), key=lambda place: list(scores.about.models).index(place[0])):
        causes, notes = causes_from([one for one in settings if (one.model, one.task) == (model, task)])
        answers.append(Answer(model, task, causes=causes, notes=notes))
    return answers
