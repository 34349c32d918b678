"""σ_φ's time on replies that loop, at one size and at ten times that. Linear time gives a ratio near 10."""

from timeit import repeat

from cotscope import extract

PIECES = ["1. a -> 1\n", "{Result: ", "Result: [", "\\boxed{", "<answer>", "[", "1", "1,", " ", "*", "\\text{", "'"]


def seconds(piece: str, times: int) -> float:
    text = "Result: [" + piece * times
    return min(repeat(lambda: (extract(text, int), extract(text, list[int])), number=1, repeat=3))


def main() -> None:
    ratios = {piece: seconds(piece, 50_000) / seconds(piece, 5_000) for piece in PIECES}
    worst = max(ratios, key=ratios.__getitem__)
    print(f"ten times the text takes at most {ratios[worst]:.1f} times as long, for {worst!r}")


if __name__ == "__main__":
    main()
