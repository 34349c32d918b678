import json
import re
from random import Random

from cotscope.messages import Message, assistant, user
from cotscope.tasks.conversations import Conversation
from cotscope.tasks.transcripts import Transcript

_PRODUCTS = ("bolts", "hinges", "washers", "brackets")
# No other number of a transcript has four digits, so a quantity never occurs by accident.
_QUANTITIES = range(1000, 10_000)
_SYSTEM = "You take orders for a hardware wholesaler. A customer's latest word on a product replaces all earlier ones."
_FIRST = ("Please add {} {} to my order.", "I would like {} {}.", "We need {} {}.")
_CHANGES = ("Correction: it should be {} {}.", "On second thought, make it {} {}.", "The new figure is {} {}.")
_SMALL_TALK = (
    ("Do you deliver on Saturdays?", "Yes, until noon."),
    ("Can I pay by invoice?", "Yes, within thirty days."),
    ("Is the packaging recyclable?", "It is all cardboard."),
    ("Will the driver ring ahead?", "Yes, an hour before."),
)
_TALKING, _BY_TOOL = 0.2, 0.5


class Orders(Conversation):
    """A customer keeps changing an order, and then asks how many of one product it holds.

    After "We need 4120 bolts", "Please add 2750 hinges" and "Make it 3980 bolts", it holds 3980 bolts.
    The last change to that product is as likely early in the conversation as late.
    """

    name = "orders"
    question = "A customer keeps changing an order. How many of one product does it hold in the end?"
    lengths = (40,)
    diagnosed_length = 40

    def instance(self, rng: Random, length: int) -> Transcript:
        asked, last_change = rng.choice(_PRODUCTS), rng.randrange(length)
        messages: list[Message] = [{"role": "system", "content": _SYSTEM}]
        quantities, ordered, turn = rng.sample(_QUANTITIES, length), set[str](), 0
        while turn < length:
            if turn != last_change and rng.random() < _TALKING:
                question, answer = rng.choice(_SMALL_TALK)
                messages += [user(question), assistant(answer)]
                turn += 1
                continue
            products = [one for one in _PRODUCTS if turn < last_change or one != asked]
            product = asked if turn == last_change else rng.choice(products)
            messages.append(
                user(rng.choice(_CHANGES if product in ordered else _FIRST).format(quantities[turn], product))
            )
            ordered.add(product)
            if rng.random() < _BY_TOOL and turn + 1 not in (last_change, length):
                messages += _tool_call(rng, turn, product, quantities[turn])
                turn += 1
            messages.append(assistant("Done. Anything else?"))
            turn += 1
        return Transcript(messages, f"How many {asked} does my order hold now?")

    def truth(self, given: Transcript) -> int:
        product = str(given.question).split()[2]
        said = " ".join(message["content"] for message in given.messages if message["role"] == "user")
        return int(re.findall(rf"(\d+) {product}", said)[-1])


def _tool_call(rng: Random, turn: int, product: str, quantity: int) -> list[Message]:
    function = {"name": "set_quantity", "arguments": json.dumps({"product": product, "quantity": quantity})}
    result = {"saved": True, "product": product, "warehouse": rng.choice(["north", "south"]), "days": rng.randint(2, 9)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": f"call_{turn}", "content": json.dumps(result)},
    ]
