"""Writes invented ledgers as JSON Lines: python make_rows.py ROWS SEED [EVENTS]"""

import json
import sys
from decimal import Decimal
from random import Random

EVENTS = {
    "A customer pays an invoice of ${}.": 1,
    "A supplier refunds us ${}.": 1,
    "Cash sales bring in ${}.": 1,
    "We pay ${} for stock.": -1,
    "The bank charges a fee of ${}.": -1,
    "We refund ${} to a customer.": -1,
    "An order for ${} is cancelled before anyone pays.": 0,
}


def row(rng: Random, length: int | None) -> str:
    opening = Decimal(rng.randrange(500, 2000))
    events, changes = [], []
    for _ in range(length or rng.randint(6, 40)):
        text, amount = rng.choice(list(EVENTS)), Decimal(rng.randrange(100, 20_000, 25)).scaleb(-2)
        events.append(text.format(amount))
        changes.append(EVENTS[text] * amount)
    listed = f'"events": {json.dumps(events)}, "changes": [{", ".join(map(str, changes))}]'
    return f'{{"opening": {opening}, {listed}, "closing": {opening + sum(changes)}}}'


if __name__ == "__main__":
    rng, length = Random(int(sys.argv[2])), int(sys.argv[3]) if sys.argv[3:] else None
    print("\n".join(row(rng, length) for _ in range(int(sys.argv[1]))))
