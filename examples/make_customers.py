"""Print made-up rows for custom/customers.yaml: python make_customers.py COUNT SEED"""

import json
import sys
from collections import Counter
from random import Random

CUSTOMERS = ("bakery", "hotel", "school", "garage")
SHOPS = ("the north depot", "the harbour depot", "the market hall")
ORDERS = 20


def row(rng: Random) -> dict[str, object]:
    """Drawn again until one customer is ahead."""
    while True:
        orders = [(rng.choice(CUSTOMERS), rng.randint(2, 9)) for _ in range(ORDERS)]
        totals: Counter[str] = Counter()
        for customer, boxes in orders:
            totals[customer] += boxes
        (best, most), (_, next_most) = totals.most_common(2)
        if most > next_most:
            lines = [f"{customer}: {boxes} boxes" for customer, boxes in orders]
            return {"shop": rng.choice(SHOPS), "orders": lines, "best": best}


if __name__ == "__main__":
    count, seed = map(int, sys.argv[1:])
    rng = Random(seed)
    for _ in range(count):
        print(json.dumps(row(rng)))
