"""Write made-up messages to a shop as CSV: python make_rows.py ROWS SEED"""

import csv
import sys
from random import Random

GOODS = ["kettle", "lamp", "jacket", "bicycle bell", "desk chair", "tent", "keyboard", "pair of boots"]
MESSAGES = {
    "delivery": [
        "Where is my {good}? It was order {number}.",
        "The {good} from order {number} should have come on Monday.",
        "Can order {number}, the {good}, go to my office instead?",
    ],
    "refund": [
        "The {good} came broken. Please pay me back for order {number}.",
        "I sent the {good} back, but see no money for order {number}.",
        "You charged me twice for the {good} in order {number}.",
    ],
    "login": [
        "I forgot my password, so I cannot look up order {number} for the {good}.",
        "Your site locked me out after I bought the {good}, order {number}.",
        "The sign-in code never comes. My last order was {number}, a {good}.",
    ],
}


def main() -> None:
    rows, seed = map(int, sys.argv[1:])
    rng, out = Random(seed), csv.writer(sys.stdout, lineterminator="\n")
    out.writerow(["text", "category"])
    for number in rng.sample(range(10_000, 100_000), rows):
        category = rng.choice(list(MESSAGES))
        out.writerow([rng.choice(MESSAGES[category]).format(good=rng.choice(GOODS), number=number), category])


if __name__ == "__main__":
    main()
