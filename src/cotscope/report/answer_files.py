"""answers.json and the recipe files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cotscope.analysis.answers import Answer
from cotscope.analysis.fixes import FOLDER, recipe_of
from cotscope.analysis.scores import Scores
from cotscope.files import write_text
from cotscope.report import formats


def write_answers(scores: Scores, answers: list[Answer], reports: Path) -> None:
    formats.write_json(reports / "answers.json", list(map(_record, answers)))
    for answer in answers:
        if answer.fix and answer.fix.recipe and (recipe := recipe_of(scores, answer.model, answer.task, answer.fix)):
            # Not rounded, since a setting must stay as it was measured.
            recipe["measured"] = formats.rounded(recipe["measured"])
            path = reports / Path(FOLDER).name / Path(answer.fix.recipe).name
            write_text(path, json.dumps(recipe, indent=2, ensure_ascii=False) + "\n")


def _record(answer: Answer) -> dict[str, Any]:
    return {
        "model": answer.model,
        "task": answer.task,
        "horizon": answer.horizon and asdict(answer.horizon),
        "causes": list(map(asdict, answer.causes)),
        "fix": answer.fix and asdict(answer.fix),
        "notes": [*filter(None, [answer.cleared, answer.comparison]), *answer.shortfall, *answer.notes],
    }
