"""A study: the grid that a params.yaml describes, in its folder."""

from collections.abc import Iterable
from pathlib import Path

from cotscope.errors import UserError, at, naming, unknown
from cotscope.files import Layout, find_study
from cotscope.params.sections import Params
from cotscope.study.datasets import Datasets
from cotscope.study.experiments import Design, design_of
from cotscope.study.grid import Grid
from cotscope.study.params_file import read_params
from cotscope.study.pin import check_pin
from cotscope.tasks import is_built_in


class Study(Grid):
    """The experiments of a params.yaml.

    With `stored`, items are read from data/datasets, as later stages must.
    """

    def __init__(self, params: Params, layout: Layout, stored: bool = False) -> None:
        self.params = params
        self.layout = layout
        designs = {}
        for slug, experiment in params.experiments.items():
            with naming(experiment=f"experiments.{slug}"):
                designs[slug] = design_of(experiment, params.models, layout.root)
        _check_task_names(designs.values())
        super().__init__(designs, params.models, params.seed, Datasets(layout.datasets) if stored else None)

    def check_model(self, model: str) -> None:
        if model not in self.params.models:
            raise UserError(unknown("model", model, self.params.models))


def _check_task_names(designs: Iterable[Design]) -> None:
    """Results are pooled by a task's name, so a task of one's own must not pass for a built-in one beside it."""
    tasks = [task for design in designs for task in design.tasks.values()]
    built_in = {task.name for task in tasks if is_built_in(task)}
    for task in tasks:
        if task.name in built_in and not is_built_in(task):
            raise UserError(
                f'a task of your own is named "{task.name}", as a built-in one in this study is. Rename it.'
            )


def load_study(folder: Path | None = None, stored: bool = False) -> Study:
    """The study that this folder lies in, with every mistake in its params already refused."""
    layout = find_study(folder)
    check_pin(layout.root)
    params = read_params(layout.params)
    with at(layout.params.name):
        return Study(params, layout, stored)
