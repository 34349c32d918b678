"""Speed, as ratios within one run. docs/method/benchmarks.md has the commands and the figures."""
