"""What to run next, said once for a whole study."""

import shlex
from typing import NamedTuple

from cotscope.analysis.answers import Answer
from cotscope.report.words.figures import listed
from cotscope.report.words.fixes import going_on
from cotscope.scores import UNNAMED, StudyFacts


class NextStep(NamedTuple):
    """Advice, and the command that follows it. `text` holds our own words only, with code between backticks."""

    text: str
    command: str | None = None


def next_step(answers: list[Answer], about: StudyFacts) -> NextStep | None:
    if about.is_log:
        return _from_recorded(answers, about)
    stopped = [one for one in answers if any(search.exhausted for search in one.searches)]
    if stopped:
        # Slugs and the names of tasks are plain words, so they are safe in our own text.
        names = listed([f"{one.model} on {one.task}" for one in stopped])
        where = f"For {names}, a" if len(stopped) < len(answers) else "A"
        advice = (
            f"{where} search's budget has run out. Raise the cap of `cotscope diagnose`. Or, in params.yaml, raise "
            "`budget` and any cap under `run`, and then use `cotscope run`."
        )
        return NextStep(" ".join([advice, *going_on([search for one in stopped for search in one.searches])]))
    searches, keys, aims = [], [], []
    lists = [one for one in answers if one.about_task.has_a_horizon]
    if any(not (one.horizon or any(search.chains for search in one.searches)) for one in lists):
        searches.append("horizon")
        aims.append("how far it gets")
    if any(not (one.faultless or any(search.fix for search in one.searches)) for one in answers):
        searches.append("fix")
        aims.append("what fixes it")
    if searches:
        keys.append(f"`search: [{', '.join(searches)}]`")
    unexplained = [one for one in answers if not (one.causes or one.faultless or one.probes)]
    if any(all(facts.probeable for facts in one.task_facts) for one in unexplained):
        keys.append("`probe: true`")
        aims.append("why it fails")
    if not keys:
        return None
    return NextStep(
        f"To learn {listed(aims)}, add {' and '.join(keys)} to an experiment in params.yaml, and run `cotscope run`."
    )


def _from_recorded(answers: list[Answer], about: StudyFacts) -> NextStep:
    (experiment,) = about.experiments.values()
    worst = min(answers, key=lambda one: one.accuracies[0].share.value)
    options = experiment.tasks[worst.task].diagnose
    if options:
        text = (
            "To find the cause and a fix where it does worst, " if len(answers) > 1 else "To find the cause and a fix, "
        )
    else:
        options = ["--task", "TASK.yaml"]
        text = (
            "A cause and a fix need the task's list of elements, which a bare prompt does not give. Describe the task "
            "in a .yaml file with your prompt and data, and "
        )
    model, needs = (
        ("NAME", "model's name and address") if worst.model == UNNAMED else (worst.model, "endpoint's address")
    )
    if "/" in model:
        # Harnesses put a provider's name before the model's.
        needs += ", and with the model's name as that endpoint knows it"
    command = ["cotscope", "diagnose", "study", *options, "--model", model, "--base-url", "URL"]
    return NextStep(f"{text}run this with your {needs}:", shlex.join(command))
