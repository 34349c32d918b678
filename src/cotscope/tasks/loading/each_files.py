"""The `each` of a task file, checked against the task and its rows. Also the file whose rows are elements."""

from pathlib import Path
from typing import Any

from cotscope.errors import UserError, at
from cotscope.parsing.rows import Row, column_name, read_rows
from cotscope.parsing.values import shape_of, to_json
from cotscope.tasks.definition import Item
from cotscope.tasks.each.keys import each_of, true_result
from cotscope.tasks.each.results import KINDS
from cotscope.tasks.each.task import ElementRows
from cotscope.tasks.each_form import Each
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.cells import element_in, named_by_content, value_in
from cotscope.tasks.loading.task_files import ElementFile


def check_combines_to_an_answer(each: Each, task: DataTask) -> None:
    """Refuse a way of combining that could never give this task's kind of answer."""
    combine = each.combine
    if combine is None:
        raise UserError("is missing. Say how the results make the answer, as in `combine: sum`.", at="combine")
    total = "record" if combine.by else "list" if combine.operation == "join" else "number"
    if combine.operation == "last" and not combine.by:
        total = "" if combine.field else shape_of(KINDS[each.kind])
    wanted = shape_of(task.kind)
    if task.has_start and (combine.operation == "mean" or total not in ("", wanted)):
        raise UserError(f"{combine.operation} cannot go on from this task's start. Combine another way.", at="combine")
    fits = wanted in ("text", "number") if combine.pick else total in ("", wanted)
    if not (fits or each.finish):
        given = "one key" if combine.pick else f"a {total}"
        raise UserError(
            f"gives {given}, but the task's `kind` is another. Change it, or add `pick` or `finish` to turn that into "
            "the answer.",
            at="combine",
        )


def load_element_rows(spec: ElementFile, folder: Path, with_rows: bool = True) -> ElementRows:
    """The rows are read even without `with_rows`, if they are there: their truths say what a result may be."""
    columns, path = spec.columns, folder / spec.data
    with at(spec.data):
        needed = list(map(column_name, [*columns.element, columns.truth]))
        rows = read_rows(path, needed) if with_rows or path.is_file() else []
        truths = [_truth_in(row, spec) for row in rows]
    with at("each"):
        each = each_of(spec.each, (), truths)
    plain = DataTask(spec.name, KINDS[each.kind], each.prompt, element_columns(columns.element), None)
    plain.own_prompt_texts, plain.decimal_mark = {"system": spec.system}, spec.decimal_mark
    plain.take_answer_keys(plain.answer_format, {}, spec.tolerance, spec.case_sensitive)
    shown = {example.element for example in each.examples}
    placed = []
    for row, truth in zip(rows, truths, strict=True):
        with at(spec.data), at(row.place):
            element = element_in(row, columns.element)
            with at(columns.truth):
                item = Item("", [element], true_result(each, truth))
        # A row that is shown as an example is no test of the model.
        if element not in shown:
            placed.append((row.place, item._replace(results=[item.truth])))
    plain.take_rows(named_by_content(spec, placed))
    return ElementRows(plain, each)


def element_columns(names: list[str]) -> dict[str, str]:
    return {f"element {number}": name for number, name in enumerate(names, 1)}


def _truth_in(row: Row, spec: ElementFile) -> Any:
    column, kind = spec.columns.truth, KINDS[spec.each.kind]
    cell = row.values.get(column_name(column), "")
    if cell is None or str(cell).strip() == "null":
        return None
    with at(row.place):
        if kind is not str:
            return value_in(row, column, kind, spec.decimal_mark)
        if not str(cell).strip():
            raise UserError("is empty. Fill it in, or write null if that is the right result.", at=column)
        return cell.strip() if isinstance(cell, str) else to_json(cell)
