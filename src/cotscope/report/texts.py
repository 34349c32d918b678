"""The answers as text: for a terminal, and in diagnosis.md with the evidence of the controls."""

from textwrap import indent, wrap

from cotscope.report.formats import markdown
from cotscope.report.sections import ReportSection
from cotscope.report.words.answers import LEGEND, Summary

_WIDTH, _INDENT = 110, " " * 12


def for_terminal(summary: Summary) -> str:
    def row(label: str, text: str, margin: str = "  ") -> list[str]:
        first = f"{margin}{label}".ljust(len(_INDENT))
        return wrap(text, _WIDTH, initial_indent=first, subsequent_indent=_INDENT, break_on_hyphens=False)

    lines = []
    for one in summary.answers:
        lines.append(one.title)
        for index, (label, text) in enumerate(one.rows):
            lines += row("" if index and one.rows[index - 1][0] == label else label, text)
        lines += [f"{_INDENT}{one.command}"] if one.command else []
        lines += [*row("Add", one.paste[0]), indent(one.paste[1], _INDENT)] if one.paste else []
        lines += [*row("Notes", " ".join(one.notes)), ""]
    lines += [*_aligned(summary.table), ""] if summary.table else []
    lines += wrap(" ".join(filter(None, [LEGEND, summary.unknown])), _WIDTH, break_on_hyphens=False)
    step = summary.next
    if step:
        lines += ["", *row("Next", step.text, "")]
        if step.command:
            lines.append(f"{_INDENT}{step.command}")
    return "\n".join(lines) + "\n"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def as_markdown(summary: Summary, sections: list[ReportSection]) -> str:
    blocks = ["# Diagnosis", LEGEND]
    if summary.table:
        heading, *rows = ([*map(markdown, row)] for row in summary.table)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)))
    for one in summary.answers:
        blocks += [
            f"## {markdown(one.title)}",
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
