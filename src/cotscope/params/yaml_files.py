"""Read a file of settings as DVC does (YAML 1.2), and name whatever is wrong with it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from cotscope.errors import UserError, note
from cotscope.params.sections import MAX_LENGTH

MAX_BYTES = 1_000_000
# Aliases can make a small file expand without bound.
MAX_VALUES = 100_000
_COUNTS = {"seed", "items", "max_tokens", "max_completion_tokens", "context", "concurrency", "max_calls"}
_COUNTS |= {"max_total_calls", "requests_per_minute", "tokens_per_minute"}
_OLD_TRUTHS = {"yes", "no", "on", "off"}


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"is over {MAX_BYTES:,} bytes. Put items in a file of their own.")
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError("is not UTF-8, which DVC needs. Save it as UTF-8.") from None


def _parse(text: str) -> Any:
    try:
        for count, (path, node) in enumerate(_scalars(YAML(typ="safe", pure=True).compose(text))):
            if count > MAX_VALUES:
                raise UserError(f"expands to over {MAX_VALUES:,} values; use fewer aliases.")
            if "extra_body" in path and not node.style and node.value.lower() in _OLD_TRUTHS:
                raise UserError(
                    f"line {node.start_mark.line + 1}: `{node.value}` would be sent as a word. "
                    "Write true or false, or put it in quotes."
                )
            if path and not {"extra_body", "prompts", "templates"} & set(path):
                _check_thousands(path, node, text)
        return YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise UserError("is nested too deeply, or an alias holds itself.") from None
    except (YAMLError, ValueError) as error:
        raise UserError(_syntax(error, text)) from None


def _check_thousands(path: tuple[str, ...], node: ScalarNode, text: str) -> None:
    line = f"line {node.start_mark.line + 1}"
    if (path[-1] in _COUNTS or "lengths" in path[2:]) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", node.value):
        raise UserError(
            f"{line}: {path[-1]}: the point in {node.value} could mark thousands or decimals. "
            f"Write {node.value.replace('.', '')} or {float(node.value):g}."
        )
    grouped = re.match(r"(\d),(\d{3})(?!\d)", text[node.start_mark.index :][:8])
    if "lengths" in path[2:] and grouped and node.value == grouped[1] and int(grouped[1] + grouped[2]) <= MAX_LENGTH:
        note(
            f"warning: params.yaml: {line}: {grouped[0]} is read as two lengths, {grouped[1]} and {int(grouped[2])}. "
            f"For one, write {grouped[1]}{grouped[2]}; for two, put a space after the comma."
        )


def _syntax(error: Exception, text: str) -> str:
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
    if mark is None:
        return f"is not valid YAML: {problem.splitlines()[0]}."
    if isinstance(error, DuplicateKeyError):
        problem = f"{problem.split(' with value')[0].removeprefix('found ')}; keep one"
    elif "\t" in "".join(text.splitlines()[mark.line : mark.line + 1]):
        problem = "YAML does not allow a tab here; use spaces"
    elif (space := text.find("\u00a0")) >= 0:
        problem += f" (line {text.count(chr(10), 0, space) + 1} has a non-breaking space; use a plain one)"
    return f"line {mark.line + 1}: {problem}."


def _scalars(node: Node | None, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], ScalarNode]]:
    if isinstance(node, MappingNode):
        for key, value in node.value:
            yield from _scalars(value, (*path, key.value if isinstance(key, ScalarNode) else ""))
    elif isinstance(node, SequenceNode):
        for value in node.value:
            yield from _scalars(value, path)
    elif isinstance(node, ScalarNode):
        yield path, node
