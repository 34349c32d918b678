# Outputs are kept in git (`cache: false`), so that a clone needs no remote. docs/reference/data.md says how a large study
# moves its replies to DVC's cache.
stages:
  datasets:
    cmd: python -m stages.datasets
    deps:
      - stages/datasets.py
      - custom
      - uv.lock
      - src/cotscope/errors.py
      - src/cotscope/files.py
      - src/cotscope/extras.py
      - src/cotscope/core
      - src/cotscope/tasks
      - src/cotscope/traces
      - src/cotscope/protocols
      - src/cotscope/probes
      - src/cotscope/grading
      - src/cotscope/kinds
      - src/cotscope/study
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
        - uv.lock
        - src/cotscope/errors.py
        - src/cotscope/files.py
        - src/cotscope/extras.py
        - src/cotscope/core
        - src/cotscope/tasks
        - src/cotscope/traces
        - src/cotscope/protocols
        - src/cotscope/probes
        - src/cotscope/store
        - src/cotscope/models
        - src/cotscope/session.py
        - src/cotscope/search
        - src/cotscope/kinds
        - src/cotscope/study
        - src/cotscope/grading
        - src/cotscope/sweep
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
      - uv.lock
      - src/cotscope/errors.py
      - src/cotscope/files.py
      - src/cotscope/extras.py
      - src/cotscope/core
      - src/cotscope/tasks
      - src/cotscope/traces
      - src/cotscope/protocols
      - src/cotscope/probes
      - src/cotscope/store
      - src/cotscope/search
      - src/cotscope/solver/recipe_files.py
      - src/cotscope/kinds
      - src/cotscope/study
      - src/cotscope/grading
      - src/cotscope/scoring
    params: [seed, experiments, models]
    outs:
      - data/scores:
          cache: false
  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - data/scores
      - uv.lock
      - src/cotscope/errors.py
      - src/cotscope/files.py
      - src/cotscope/core
      - src/cotscope/tasks
      - src/cotscope/traces
      - src/cotscope/protocols
      - src/cotscope/probes
      - src/cotscope/search
      - src/cotscope/analysis
      - src/cotscope/report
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
