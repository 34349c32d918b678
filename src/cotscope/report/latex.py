"""A table as LaTeX that fits a printed page. Whatever a name or a reply holds, it stays text."""

import re
from collections.abc import Iterator
from textwrap import wrap

from cotscope.report.tables.table import Entry, Table, one_line

_TEX = {
    "Δ_SUI": r"$\Delta_{\mathrm{SUI}}$",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''", "`": "{`}"},
    **{"Δ": r"$\Delta$", "†": r"\dag{}", "‡": r"\ddag{}", "−": "$-$", "–": "--", "×": r"$\times$", "…": r"\dots{}"},
}
_TEX_SIGNS = re.compile("|".join(map(re.escape, _TEX)))
_OPENING_QUOTE = re.compile(r"(?<!\S)''(?=\w)")
# In characters: from here on an entry is a paragraph, and a heading is broken into lines.
_PROSE, _HEADING = 30, 9
_LINES_A_PAGE = 42


def tex(text: str) -> str:
    return _OPENING_QUOTE.sub("``", _TEX_SIGNS.sub(lambda match: _TEX[match[0]], one_line(text)))


def as_tex(whole: Table, numbered: bool = True) -> str:
    """A table's floats. One cannot break across pages, so a long table becomes several."""
    table, groups = whole.groups()
    title = tex(re.sub(r"^Table \d+\. ", "", table.title))
    height = 1 + max((len(entry.details) for row in table.rows for entry in row), default=0)
    size = _LINES_A_PAGE // height
    floats = []
    for start in range(0, max(1, len(table.rows)), size):
        heading = f"{title}, continued." if start else f"{title}."
        lines = [
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{heading}}}" if numbered else rf"{heading}\par\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(_alignments(table))}}}",
            r"\toprule",
            *_header(table),
            *_body(table, groups, range(start, min(start + size, len(table.rows))), spaced=height > 1),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {tex(table.caption)}}}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    return "% Needs \\usepackage{booktabs,graphicx}.\n" + "\n\\clearpage\n".join(floats) + "\n"


def _alignments(table: Table) -> Iterator[str]:
    for index in range(len(table.columns)):
        if any(len(row[index].text) > _PROSE for row in table.rows):
            yield r"p{0.37\linewidth}"
        else:
            yield "l" if index < table.stub else "c"


def _header(table: Table) -> Iterator[str]:
    if table.spans():
        yield _row([rf"\multicolumn{{{width}}}{{c}}{{{tex(group)}}}" for group, width in table.spans()])
        first = 1
        for group, width in table.spans():
            if group:
                yield rf"\cmidrule(lr){{{first}-{first + width - 1}}}"
            first += width
    headings = [wrap(name, _HEADING, break_long_words=False) for _, name in table.columns]
    yield _row([_stacked(list(map(tex, lines)), "b") for lines in headings])


def _body(table: Table, groups: dict[int, str], rows: range, spaced: bool) -> Iterator[str]:
    for index in rows:
        if index == rows.start or index in groups:
            yield r"\midrule"
        if groups.get(index):
            yield _row([rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\itshape {tex(groups[index])}}}"])
        yield _row(list(map(_cell, table.rows[index])))
        if spaced:
            yield r"\addlinespace[2pt]"


def _cell(entry: Entry) -> str:
    text = rf"{{\bfseries\boldmath {tex(entry.text)}}}" if entry.bold else tex(entry.text)
    if len(entry.text) > _PROSE:
        text = rf"\parbox[t]{{\linewidth}}{{\raggedright {text}\strut}}"
    return _stacked([text, *(rf"{{\scriptsize {tex(detail)}}}" for detail in entry.details)], "t")


def _stacked(lines: list[str], alignment: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{alignment}]{{@{{}}c@{{}}}}{stack}\end{{tabular}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
