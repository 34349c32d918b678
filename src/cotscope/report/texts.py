"""The answers as text: for a terminal, and in diagnosis.md with the evidence of the controls."""

from textwrap import indent, wrap
from typing import Any

from cotscope.report.formats import markdown
from cotscope.report.sections import ReportSection
from cotscope.report.tables.table import Table
from cotscope.report.words.answers import LEGEND, Summary, WordedAnswer
from cotscope.report.words.figures import listed

_WIDTH, _MOST_NAMED = 100, 3
_ANSWER, _EVIDENCE = " " * 11, " " * 10


def for_terminal(summary: Summary, sections: list[ReportSection]) -> str:
    """The lines of the evidence begin with a tab. A command shows those only under --details.

    Lines to paste into a task's file begin with two, and are printed with no margin, since YAML would heed it.
    """
    lines = []
    for section in sections:
        if section.claims:
            tables = f"  Its tables are in reports/{section.experiment.name}/."
            lines += [section.paper_title, *_verdicts(section.claims), tables, ""]
    claims = [claim for section in sections if section.claims for claim in _measured(section.claims)]
    if any(claim["verdict"] == "open" for claim in claims):
        lines += ["A claim is open where these results can neither support nor refute it.", ""]
    for one in summary.answers:
        lines += [one.title, *_rows(one.short, "  ", _ANSWER)]
        lines += [f"{_ANSWER}{one.command}"] if one.command else []
        if one.paste:
            lines += _rows([("Add", "The details have lines that you can add to your task's file.")], "  ", _ANSWER)
        lines += [*_as_evidence(_evidence(one)), ""]
    if summary.answers and summary.others:
        names = [f"{one.answer.model} on {one.answer.task}" for one in summary.others]
        more = listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} more pairs of a model and a task"
        lines += _rows([("Also", f"--details shows what is known of {more}.")], "", _ANSWER)
    for one in summary.others:
        lines += _as_evidence([one.title, *_evidence(one), *filter(None, [one.command]), ""])
    lines += _as_evidence([*_aligned(summary.table), ""] if summary.table else [])
    lines += _as_evidence(wrap(" ".join(filter(None, [LEGEND, summary.unknown])), _WIDTH, break_on_hyphens=False))
    if summary.next and summary.answers:
        lines += _rows([("Next", summary.next.text)], "", _ANSWER)
        lines += [f"{_ANSWER}{summary.next.command}"] if summary.next.command else []
    return "\n".join(lines) + "\n"


def _measured(claims: Table) -> list[dict[str, Any]]:
    return [claim for claim in claims.records if claim["effect"] is not None]


def _verdicts(claims: Table) -> list[str]:
    return [f"  {claim['verdict']:<9}{claim['claim']} ({claim['model']})" for claim in _measured(claims)]


def _evidence(one: WordedAnswer) -> list[str]:
    lines = _rows(one.rows, "", _EVIDENCE)
    if one.paste:
        lines += [*_rows([("Add", one.paste[0])], "", _EVIDENCE), *indent(one.paste[1], "\t").split("\n")]
    return lines + _rows([("Notes", " ".join(one.notes))], "", _EVIDENCE)


def _as_evidence(lines: list[str]) -> list[str]:
    return [f"\t{line}" for line in lines]


def _rows(rows: list[tuple[str, str]], margin: str, hanging: str) -> list[str]:
    lines = []
    for index, (label, text) in enumerate(rows):
        is_repeated = index and rows[index - 1][0] == label
        first = hanging if is_repeated else f"{margin}{label}".ljust(len(hanging))
        lines += wrap(text, _WIDTH, initial_indent=first, subsequent_indent=hanging, break_on_hyphens=False)
    return lines


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def as_markdown(summary: Summary, sections: list[ReportSection]) -> str:
    blocks = ["# Diagnosis", LEGEND]
    if summary.table:
        heading, *rows = ([*map(markdown, row)] for row in summary.table)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)))
    for one in (*summary.answers, *summary.others):
        blocks += [
            f"## {markdown(one.title)}",
            markdown(" ".join(text for _, text in one.short)),
            "\n".join(f"- **{label}.** {markdown(text)}" for label, text in one.rows),
        ]
        blocks += [_code(one.command), _code(*reversed(one.paste)) if one.paste else "", markdown(" ".join(one.notes))]
    blocks.append(markdown(summary.unknown or ""))
    step = summary.next
    if step:
        blocks += ["## Next", step.text, _code(step.command)]
    warnings = [f"Warning: {markdown(warning)}" for section in sections for warning in section.warnings]
    blocks += ["## Warnings", *warnings] if warnings else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def _code(command: str | None, lead: str = "Run:") -> str:
    """A word goes first, since an indented block after a list would be part of the list."""
    return f"{lead}\n\n" + "\n".join(f"    {line}" for line in command.splitlines()) if command else ""
