"""Rules of the design that import-linter cannot hold."""

import ast
from collections import Counter

from tests.support.studies import REPOSITORY

SOURCE = REPOSITORY / "src/cotscope"
NODES = [(path, node) for path in sorted(SOURCE.rglob("*.py")) for node in ast.walk(ast.parse(path.read_bytes()))]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_outside_tasks_asks_for_a_tasks_class():
    asking = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path, node in NODES
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("isinstance", "issubclass")
        and any(name in ast.unparse(node.args[1]) for name in ("Task", "Fold"))
        and not path.is_relative_to(SOURCE / "tasks")
    ]
    assert asking == []
