"""The tasks. A built-in one is a file in builtin/, named in `BUILT_IN`."""

import inspect
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from cotscope.errors import UserError, unknown
from cotscope.tasks.base import Fold, Step, Task, Template
from cotscope.tasks.definition import Item

__all__ = [
    "BUILT_IN",
    "OF_THE_PAPERS",
    "Fold",
    "Item",
    "Step",
    "Task",
    "Template",
    "built_in",
    "is_built_in",
    "tasks_in",
]

OF_THE_PAPERS = (
    "count",
    "parity",
    "cycle",
    "modular-sum",
    "word-parity",
    "word-cycle",
    "stack",
    "reverse",
    "modular-expression",
    "odds-first",
    "addition",
    "multiplication",
    "sort",
)
BUILT_IN = (*OF_THE_PAPERS, "counters", "orders", "hanoi")


@cache
def built_in(name: str) -> Task[Any]:
    if name not in BUILT_IN:
        raise UserError(f"{unknown('task', name, BUILT_IN)} Name a task of your own by its .py or .yaml file.")
    (task,) = tasks_in(import_module(f"{__name__}.builtin.{name.replace('-', '_')}"))
    return task()


def is_built_in(task: Task[Any]) -> bool:
    return getattr(task, "name", None) in BUILT_IN and type(task) is type(built_in(task.name))


def tasks_in(module: ModuleType) -> list[type[Task[Any]]]:
    """The task classes that a module defines, less those that others in it derive from."""
    classes = [cls for _, cls in inspect.getmembers(module, inspect.isclass) if cls.__module__ == module.__name__]
    tasks = [cls for cls in classes if issubclass(cls, Task)]
    return [cls for cls in tasks if not any(other is not cls and issubclass(other, cls) for other in tasks)]
