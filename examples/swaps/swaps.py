from random import Random

from cotscope import Puzzle


class Swaps(Puzzle[list[int], list[int]]):  # the types of an instance and of a state
    name = "swaps"
    question = (
        "Sort the list, smallest first. A move is [left, right]: two numbers that stand next to each other, in the "
        "order in which they stand. It swaps them."
    )
    example_move = (31, 12)
    length_unit = "number"

    def instance(self, rng: Random, length: int) -> list[int]:
        numbers = rng.sample(range(10 * length), length)
        return numbers[::-1] if numbers == sorted(numbers) else numbers

    def start_of(self, numbers: list[int]) -> list[int]:
        return numbers

    def move(self, numbers: list[int], move: list[int]) -> list[int]:
        for place in range(len(numbers) - 1):
            if numbers[place : place + 2] == move:
                return [*numbers[:place], *move[::-1], *numbers[place + 2 :]]
        raise ValueError(f"{move[0]} does not stand just before {move[1]}")

    def is_solved(self, numbers: list[int]) -> bool:
        return numbers == sorted(numbers)

    def moves_needed(self, numbers: list[int]) -> int:
        return sum(later < number for place, number in enumerate(numbers) for later in numbers[place:])
