"""LOTUS's `sem_map` with a recipe's labels and examples. `benchmarks.rows` runs it in an environment of its own."""

import argparse
import json
from pathlib import Path

import lotus
import pandas as pd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("address", "recipe", "rows", "--out"):
        parser.add_argument(name)
    options = parser.parse_args()
    each = json.loads(Path(options.recipe).read_bytes())["task"]["each"]
    labels = {(label := json.loads(one["value_json"])).casefold(): label for one in each["choices"]}
    examples = [{"text": one["element"], "Answer": json.loads(one["result_json"])} for one in each.get("examples", ())]
    lotus.settings.configure(lm=lotus.models.LM("openai/m", api_base=options.address, api_key="none", max_tokens=1024))
    # LOTUS repeats its instruction in every example, so the labels cost least in the system message.
    mapped = pd.read_csv(options.rows)[["text"]].sem_map(
        "Which topic is {text} about?",
        system_prompt=f"Reply with one of these topics alone: {', '.join(labels.values())}.",
        examples=pd.DataFrame(examples) if examples else None,
    )
    answers = [labels.get(said.strip(" \n.*`\"'").casefold()) for said in mapped["_map"]]
    Path(options.out).write_text("".join(json.dumps({"answer": answer}) + "\n" for answer in answers))


if __name__ == "__main__":
    main()
