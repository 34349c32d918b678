"""A task of one's own. To run it, add `custom/balance.py` to an experiment's `tasks`."""

from decimal import Decimal
from random import Random
from typing import NamedTuple

from cotscope import Fold

FEE = Decimal("2.50")


class Account(NamedTuple):
    balance: Decimal
    fees: int


class Balance(Fold[Decimal, Account]):
    name = "balance"
    question = (
        "Post each transaction in the list below to the start account. A withdrawal that leaves the balance "
        f"below zero costs a fee of {FEE}, which is also taken from the balance. `fees` counts those fees."
    )
    asks = 'the final account, written as {"balance": B, "fees": F}'
    state_name = "account"
    start = Account(Decimal("100.00"), 0)

    def draw(self, rng: Random) -> Decimal:
        return Decimal(rng.randint(-9000, 8000)).scaleb(-2)

    def step(self, account: Account, amount: Decimal) -> Account:
        balance = account.balance + amount
        if amount < 0 and balance < 0:
            return Account(balance - FEE, account.fees + 1)
        return Account(balance, account.fees)
