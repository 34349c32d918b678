"""Distinct single calls on an instant server: cotscope beside lm-eval and inspect-ai, caches cold and warm.

Start-up is the whole time for 64 calls; the rate is the further calls over the further time.
"""

import argparse
import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.harness import CONCURRENCY, fetch, measure, scratch_study, scripted_server, stage
from cotscope.study import load_study

LM_EVAL_TASK = {
    "task": "bench",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "prompts.jsonl"}},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": "input",
    "doc_to_target": "target",
    "generation_kwargs": {"until": [], "do_sample": False, "temperature": 0},
    "metric_list": [{"metric": "exact_match"}],
}


def write_prompts(folder: Path) -> None:
    """The peers get the very prompts that cotscope sends."""
    study = load_study(folder)
    with (folder / "prompts.jsonl").open("w") as out:
        for shard in study.shards("m"):
            for problem in study.problems(shard):
                prompt = problem.prompter.solve(problem.item.start, problem.item.input, final=True)
                print(json.dumps({"input": prompt, "target": f"{{Result: {problem.item.truth}}}"}), file=out)
    (folder / "tasks").mkdir()
    (folder / "tasks/bench.yaml").write_text(json.dumps(LM_EVAL_TASK))
    shutil.copy(Path(__file__).with_name("inspect_task.py"), folder)


def runners(peers: Path, address: str) -> dict[str, Callable[[Path], float]]:
    def lm_eval(folder: Path) -> float:
        model = f"model=m,base_url={address}/v1/chat/completions,num_concurrent={CONCURRENCY},tokenized_requests=False"
        command = [
            peers / "bin/lm_eval",
            "--model",
            "local-chat-completions",
            "--model_args",
            model,
            "--tasks",
            "bench",
        ]
        command += ["--include_path", "tasks", "--apply_chat_template", "--use_cache", "cache"]
        return measure(command, folder, HF_HOME=str(folder / "hf"), HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1").seconds

    def inspect_ai(folder: Path) -> float:
        command = [
            peers / "bin/inspect",
            "eval",
            "inspect_task.py",
            "--model",
            "openai-api/bench/m",
            "--display",
            "none",
        ]
        command += ["--max-connections", str(CONCURRENCY), "--temperature", "0"]
        variables = {
            "BENCH_BASE_URL": f"{address}/v1",
            "BENCH_API_KEY": "none",
            "INSPECT_CACHE_DIR": str(folder / "cache"),
        }
        return measure(command, folder, **variables).seconds

    return {"cotscope": lambda folder: stage(folder, "generate").seconds, "lm-eval": lm_eval, "inspect-ai": inspect_ai}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="a virtual environment with lm-eval[api], inspect-ai and openai")
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--inspect-repeats", type=int, default=3, help="fewer or none, if its share takes too long")
    options = parser.parse_args()
    seconds = defaultdict(list)
    with scripted_server() as address:
        model = {"name": "m", "base_url": f"{address}/v1"}
        for repeat in range(options.repeats):
            for name, run in runners(options.peers.resolve(), address).items():
                if name == "inspect-ai" and repeat >= options.inspect_repeats:
                    continue
                for calls in (CONCURRENCY, options.calls):
                    with scratch_study(model, tasks=["count"], lengths=[50], items=calls) as folder:
                        stage(folder, "datasets") if name == "cotscope" else write_prompts(folder)
                        for cache in ("cold",) if name == "inspect-ai" else ("cold", "warm"):
                            seconds[name, cache, calls].append(run(folder))
                            asked = fetch(f"{address}/totals")["calls"]
                            if asked != (calls if cache == "cold" else 0):
                                raise SystemExit(f"{name}, {cache}: the server was asked {asked:.0f} times")
    print("| harness | cache | start-up, s | whole run, s | calls a second |\n|---|---|---|---|---|")
    for (name, cache, calls), times in seconds.items():
        if calls != CONCURRENCY:
            start, whole = median(seconds[name, cache, CONCURRENCY]), median(times)
            rate = (calls - CONCURRENCY) / (whole - start)
            print(f"| {name} | {cache} | {start:.1f} | {whole:.1f} | {rate:,.0f} |")


if __name__ == "__main__":
    main()
