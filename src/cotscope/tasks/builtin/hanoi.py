from random import Random
from typing import Any

from cotscope.tasks.puzzles import Puzzle

Pegs = list[list[int]]


class Hanoi(Puzzle[int, Pegs]):
    """The Tower of Hanoi. Its input is the number of disks.

    From [[2, 1], [], []], the moves [1, 0, 1], [2, 0, 2] and [1, 1, 2] lead to [[], [], [2, 1]].
    """

    name = "hanoi"
    question = (
        "Solve the Tower of Hanoi. The state lists the disks on pegs 0, 1 and 2, each from the bottom up; disk 1 is "
        "the smallest. The goal is to have all disks on peg 2. A move is [disk, from peg, to peg]. It takes the top "
        "disk of a peg, and may not put it on a smaller one."
    )
    example_move = (1, 0, 2)
    length_unit = "disk"
    longest_length = 20

    def instance(self, rng: Random, length: int) -> int:
        return length

    def start_of(self, disks: int) -> Pegs:
        return [list(range(disks, 0, -1)), [], []]

    def moves_needed(self, disks: int) -> int:
        return 2**disks - 1

    def move(self, pegs: Pegs, move: list[Any]) -> Pegs:
        disk, source, target = move
        if not {source, target} <= {0, 1, 2} or source == target:
            raise ValueError("a move goes from one of the pegs 0, 1 and 2 to another")
        if pegs[source][-1:] != [disk]:
            raise ValueError(f"disk {disk} is not on top of peg {source}")
        if pegs[target] and pegs[target][-1] < disk:
            raise ValueError(f"disk {disk} is larger than disk {pegs[target][-1]} on peg {target}")
        after = list(pegs)
        after[source], after[target] = pegs[source][:-1], [*pegs[target], disk]
        return after

    def is_solved(self, pegs: Pegs) -> bool:
        return not (pegs[0] or pegs[1])
