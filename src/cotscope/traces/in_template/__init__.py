"""Judge a trace against the very template that it was asked to follow, for as long as it keeps to its wording."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, cast

from cotscope.errors import UserError
from cotscope.tasks import Fold, Task, Template
from cotscope.traces.in_template.by_line import LineReader
from cotscope.traces.in_template.by_state import StateReader
from cotscope.traces.in_template.following import TemplateReader
from cotscope.traces.writing import tracer_for


@lru_cache(maxsize=256)
def template_reader(task: Task[Any], template: Template | None) -> TemplateReader | None:
    """None for a template without numbered lines that differ from step to step."""
    if not (template and template.numbered and template.line):
        return None
    if task.has_update_rule:
        with suppress(UserError):
            return StateReader(tracer_for(cast(Fold[Any, Any], task), template), template)
    # A task need not draw instances, nor a template cope with the steps that are made up to try it.
    with suppress(Exception):
        reader = LineReader(task, template)
        return reader if len(reader.sample_lines) > 1 else None
    return None
