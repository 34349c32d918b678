"""What first went wrong in a reply to a puzzle."""

from typing import Any, NamedTuple

from cotscope.parsing.moves import evades
from cotscope.parsing.values import to_json
from cotscope.replies import Reply
from cotscope.tasks.puzzles import NextMoves, Puzzle


class MovesVerdict(NamedTuple):
    """Moves count from the start of the puzzle, and lines of the reply from 0. `failure` is None if nothing did."""

    legal: int
    written: int
    failure: str | None
    line: int | None = None
    text: str = ""
    span: tuple[int, int] | None = None
    """Where the illegal move stands in the reply, since one line may hold thousands."""


def judge_moves(puzzle: Puzzle[Any, Any], state: Any, reply: Reply, part: Any, offset: int) -> MovesVerdict:
    if reply.failure not in (None, "truncated") or reply.oversize:
        return MovesVerdict(offset, offset, "refused" if reply.failure == "refused" else "cut_off")
    text = reply.answer
    played = puzzle.play(state, text, part)
    verdict = MovesVerdict(offset + played.legal, offset + len(played.written), None)

    def line_of(move: int) -> int:
        return text.count("\n", 0, played.written[move].start)

    if played.fault and played.gap is None:
        values = played.written[played.legal].values
        move = f", {to_json(values)}," if values else ""
        words = (
            f"Move {verdict.legal + 1:,}{move} is illegal: {played.fault}. The state is {puzzle.show(played.state)}."
        )
        starts = [*(one.start for one in played.written[played.legal : played.legal + 2]), len(text)]
        span = starts[0], starts[0] + len(text[starts[0] : starts[1]].partition("\n")[0].rstrip(", "))
        return verdict._replace(failure="illegal_move", line=line_of(played.legal), text=words, span=span)
    if reply.failure:
        return verdict._replace(failure="cut_off")
    if not (played.written or puzzle.is_solved(state)):
        return verdict._replace(failure="stopped_early" if evades(text) else "format")
    if not played.fault and (puzzle.is_solved(played.state) or isinstance(part, NextMoves)):
        return verdict
    made = played.gap or played.legal
    words = f"After {offset + made:,} legal moves it {'leaves some out' if played.gap else 'stops, short of the goal'}."
    return verdict._replace(legal=offset + made, failure="stopped_early", line=line_of(made - 1), text=words)
