"""ssq-10 chains on a server whose latency varies around 200 ms: how full the 64 places are kept."""

from statistics import median

from benchmarks.harness import CONCURRENCY, fetch, scratch_study, scripted_server, stage

DESIGN = {"tasks": ["count", "parity", "cycle"], "lengths": [50], "items": 300, "conditions": ["ssq-10"]}


def main() -> None:
    shares = []
    with scripted_server(latency=0.2) as address:
        for _ in range(3):
            with scratch_study({"name": "m", "base_url": f"{address}/v1"}, **DESIGN) as folder:
                stage(folder, "datasets")
                stage(folder, "generate")
            totals = fetch(f"{address}/totals")
            shares.append(totals["waited"] / CONCURRENCY / (totals["last_at"] - totals["first_at"]))
    print(f"{totals['calls']:,.0f} calls at {median(shares):.1%} of concurrency over mean latency")


if __name__ == "__main__":
    main()
