"""What the journal's replies do not show: tries that may have been billed, and requests that keep failing."""

from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from cotscope.errors import UserError
from cotscope.files import write_text


class Spent(NamedTuple):
    """Calls, and their cost in dollars."""

    calls: int = 0
    cost: float = 0.0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(self.calls + other.calls, self.cost + other.cost)

    def __neg__(self) -> "Spent":
        return Spent(-self.calls, -self.cost)


class Ledger:
    """One file for each writer, beside the journal's.

    Under a cap, a call is entered before it is sent and taken back once its reply is there. So what a kill leaves in
    flight stays counted.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._out: FileIO | None = None
        self._net = Spent()

    def enter(self, amount: Spent, writer: str) -> None:
        try:
            if self._out is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._out = FileIO(self._folder / f"{writer}-{uuid4().hex}.charges", "x")
            self._out.write(_line(amount).encode())
        except OSError as error:
            raise UserError(
                f"{self._folder} cannot be written to: {error.strerror}. Make room and run again."
            ) from None
        self._net = self._net.plus(amount)

    def close(self) -> None:
        """Leaves only the sum."""
        out = self._out
        if out:
            net, self._out, self._net = self._net, None, Spent()
            out.close()
            with suppress(OSError):
                path = Path(str(out.name))
                write_text(path, _line(net)) if net.calls or abs(net.cost) > 1e-9 else path.unlink()

    def total(self, writer: str = "") -> Spent:
        total = Spent()
        for path in self._folder.glob(f"{writer}*.charges"):
            with path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError):
                        calls, cost = line.removesuffix(b";\n").split()
                        total = total.plus(Spent(int(calls), float(cost))) if line.endswith(b";\n") else total
        return total

    def failing(self) -> set[str]:
        """The keys that some run has given up on."""
        return {path.stem for path in self._folder.glob("failing/*.txt")}

    def give_up(self, key: str, cause: str) -> None:
        write_text(self._folder / "failing" / f"{key}.txt", f"{cause}\n")


def _line(amount: Spent) -> str:
    return f"{amount.calls} {amount.cost!r};\n"
