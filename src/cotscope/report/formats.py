"""A table as Markdown, LaTeX and CSV. Whatever a name or a reply holds, it stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from cotscope.files import write_text
from cotscope.report.tables.table import Entry, Table

_MARKDOWN = re.compile(r"[\\`*|<>&~$#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_TEX = {
    "Δ_SUI": r"$\Delta_{\mathrm{SUI}}$",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "`": "{`}"},
    **{"Δ": r"$\Delta$", "†": r"\dag{}", "−": "$-$", "–": "--", "×": r"$\times$", "…": r"\dots{}"},
}
_TEX_SIGNS = re.compile("|".join(map(re.escape, _TEX)))
_OPENING_QUOTE = re.compile(r"(?<!\S)''(?=\w)")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
_DIGITS = 6
_PROSE = 30
_TEX_LINES = 42


def write_table(table: Table, folder: Path) -> None:
    write_text(folder / f"{table.name}.md", as_markdown(table))
    write_text(folder / f"{table.name}.tex", as_tex(table))
    write_csv(folder / f"{table.name}.csv", table.records)


def markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"\\{match[0]}", _one_line(text))


def tex(text: str) -> str:
    return _OPENING_QUOTE.sub("``", _TEX_SIGNS.sub(lambda match: _TEX[match[0]], _one_line(text)))


def as_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(markdown, cells))} |"

    lines = [f"**{markdown(table.title)}**", "", line(" ".join(filter(None, column)) for column in table.columns)]
    lines.append("|" + "---|" * len(table.columns))
    lines += [line(f"{entry.text} {', '.join(entry.details)}".strip() for entry in row) for row in table.rows]
    return "\n".join([*lines, "", markdown(table.caption), ""])


def as_tex(table: Table) -> str:
    def cell(entry: Entry) -> str:
        details = "".join(rf"\\{{\scriptsize {tex(detail)}}}" for detail in entry.details)
        text = tex(entry.text)
        return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}{details}\end{{tabular}}" if details else text

    def alignment(index: int) -> str:
        if any(len(row[index].text) > _PROSE for row in table.rows):
            return r"p{0.3\linewidth}"
        return "l" if index < table.stub else "c"

    header = []
    if spans := table.spans:
        header.append(" & ".join(rf"\multicolumn{{{width}}}{{c}}{{{tex(group)}}}" for group, width in spans) + r" \\")
        ends = accumulate(width for _, width in spans)
        rules = [(end - width + 1, end) for (group, width), end in zip(spans, ends, strict=True) if group]
        header.append("".join(rf"\cmidrule(lr){{{first}-{last}}}" for first, last in rules))
    header.append(" & ".join(tex(name) for _, name in table.columns) + r" \\")
    title = re.sub(r"^Table \d+\. ", "", table.title)
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    # A float cannot break across pages, so a long table becomes several.
    height = max((len(entry.details) for row in table.rows for entry in row), default=0) + 1
    size, gap = _TEX_LINES // height, r" \addlinespace[2pt]" * (height > 1)
    for start in range(0, max(1, len(table.rows)), size):
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{tex(title)}{', continued.' if start else f'. {tex(table.caption)}'}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(map(alignment, range(len(table.columns))))}}}",
            r"\toprule",
            *header,
            r"\midrule",
            *(" & ".join(map(cell, row)) + r" \\" + gap for row in table.rows[start : start + size]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
            *([r"\clearpage"] if start + size < len(table.rows) else []),
        ]
    return "\n".join(lines) + "\n"


def write_csv(path: Path, records: list[dict[str, Any]]) -> None:
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for row in records for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in rounded(row).items()} for row in records)
    write_text(path, out.getvalue())


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(rounded(data), indent=2, ensure_ascii=False) + "\n")


def rounded(data: Any) -> Any:
    """The last bits of a float may differ between machines, and files must not. Tiny p-values keep their digits."""
    if isinstance(data, float):
        return float(f"{data:.{_DIGITS}g}") if abs(data) < 1e-3 else round(float(data), _DIGITS)
    if isinstance(data, Mapping):
        return {name: rounded(value) for name, value in data.items()}
    return [rounded(value) for value in data] if isinstance(data, list) else data


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = value.replace("\r", "\n")
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA) else text


def _one_line(text: str) -> str:
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())
