"""The templates that a probe sets against its own."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cotscope.errors import UserError, unknown
from cotscope.params.sections import Probe
from cotscope.tasks import Task, Template
from cotscope.tasks.own_code import blaming, source_of
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.traces.writing import tracer_for

_ALL_DERIVED = "derived"


def rivals_of(probe: Probe, task: Task[Any], templates: Mapping[str, Template]) -> list[str]:
    """The names of a probe's rivals. `derived` stands for each derived template that can be probed."""
    derived, names = derived_templates(task), []
    known = {**derived, **templates}
    for name in probe.rivals:
        if name in known:
            _check(task, name, known[name])
            names.append(name)
        elif name == _ALL_DERIVED:
            for one in derived:
                with suppress(UserError):
                    _check(task, one, known[one])
                    names.append(one)
        else:
            raise UserError(f"rivals, on {task.name}: {unknown('template', name, [_ALL_DERIVED, *known])}")
    return [name for name in dict.fromkeys(names) if name != probe.template]


def _check(task: Task[Any], name: str, template: Template) -> None:
    if not template.numbered:
        raise UserError(f'the rival "{name}" does not number its steps, and a probed trace does. Choose another.')
    try:
        with blaming(source_of(task)):
            tracer_for(task, template)
    except UserError as error:
        raise UserError(f'the rival "{name}" ', *error.args) from None
