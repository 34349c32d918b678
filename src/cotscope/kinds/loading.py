"""A task, from its name, its class, its Python file, its task file or a recipe."""

from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from cotscope.errors import UserError, at
from cotscope.kinds import KINDS
from cotscope.kinds.base import FileFormat
from cotscope.kinds.rows import LIST_FILE
from cotscope.params.fields import validate
from cotscope.params.yaml_files import read_yaml
from cotscope.tasks import Task, built_in, is_built_in, tasks_in
from cotscope.tasks.loading.own_tasks import check_task
from cotscope.tasks.loading.task_files import SUFFIXES, DataKeys
from cotscope.tasks.own_code import blaming, load_module
from cotscope.tasks.puzzles import Puzzle

TaskLike = str | Path | Task[Any] | type[Task[Any]]
"""A built-in task's name, a .py or .yaml file, or a task or its class."""
TASK_FILES = (".py", *SUFFIXES)


def task_of(task: TaskLike, checked: bool = True) -> Task[Any]:
    """Unless `checked`, none of the task's own methods is run, and its rows are not read."""
    if isinstance(task, str | Path):
        if not str(task).lower().endswith(TASK_FILES):
            return built_in(str(task))
        with at(str(task)):
            return load_task(Path(task), checked)
    made = task() if isinstance(task, type) else task
    if (checked or isinstance(made, Puzzle)) and not made.in_own_words and not is_built_in(made):
        with at(type(made).__name__):
            check_task(made)
    return made


def load_task(path: Path, checked: bool = True) -> Task[Any]:
    if path.suffix.lower() in SUFFIXES:
        file_format, keys = _read(path)
        return file_format.load(keys, path.parent, checked)
    return _task_in(load_module(path), checked)


def described_task(facts: dict[str, Any]) -> Task[Any] | None:
    """The task that a recipe describes. None where the task's own code is needed."""
    return next(filter(None, (kind.described(facts) for kind in KINDS.values())), None)


def data_file_of(task_file: Path) -> str:
    """The file of rows that a task file names, relative to its own folder."""
    return _read(task_file)[1].data


def _read(path: Path) -> tuple[FileFormat, DataKeys]:
    """A task file's checked keys. Its `columns` say which kind of task it is for."""
    if not path.is_file():
        raise UserError("there is no such file.")
    written = read_yaml(path)
    columns = written.get("columns") if isinstance(written, dict) else None
    names = columns if isinstance(columns, dict) else {}
    formats = [kind.file_format for kind in KINDS.values() if kind.file_format]
    file_format = next((one for one in formats if one.own_column and one.own_column in names), LIST_FILE)
    keys = validate(file_format.keys, written)
    keys.check()
    return file_format, keys


@cache
def _task_in(module: ModuleType, checked: bool) -> Task[Any]:
    with blaming(module.__file__):
        classes = tasks_in(module)
        if len(classes) != 1:
            raise UserError(f"must define one class derived from cotscope.Fold, Puzzle or Task, not {len(classes)}.")
        task = classes[0]()
    # A solver runs a puzzle's checker, so that must always be sound.
    if checked or isinstance(task, Puzzle):
        check_task(task)
    return task
