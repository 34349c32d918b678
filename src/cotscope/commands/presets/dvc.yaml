# Outputs are kept in git (`cache: false`), so that a clone needs no remote. docs/reference/data.md says how a large study
# moves its replies to DVC's cache.
stages:
  datasets:
    cmd: python -m stages.datasets
    deps:
      - stages/datasets.py
      - custom
      - pyproject.toml
    params: [seed, experiments, models]
    outs:
      - data/datasets:
          cache: false
  generate:
    foreach: ${models}
    do:
      cmd: python -m stages.generate ${key}
      deps:
        - stages/generate.py
        - flows
        - custom
        - data/datasets
        - pyproject.toml
      params: [seed, experiments, "models.${key}"]
      outs:
        - data/replies/${key}:
            cache: false
            persist: true
  score:
    cmd: python -m stages.score
    deps:
      - stages/score.py
      - custom
      - data/datasets
      - data/replies
      - pyproject.toml
    params: [seed, experiments, models]
    outs:
      - data/scores:
          cache: false
  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - data/scores
      - pyproject.toml
    outs:
      - reports:
          cache: false
metrics:
  - reports/metrics.json
plots:
  - reports/accuracy.csv:
      template: bar_horizontal
      x: accuracy
      y: cell
