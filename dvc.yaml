# Outputs are kept in git (`cache: false`), so that a clone needs no remote. docs/reference/data.md says how a large study
# moves its replies to DVC's cache.
stages:
  datasets:
    cmd: python -m stages.datasets
    deps:
      - stages/datasets.py
      - custom
      - uv.lock
      - src/cotscope/cost.py
      - src/cotscope/errors.py
      - src/cotscope/extras.py
      - src/cotscope/files.py
      - src/cotscope/grading
      - src/cotscope/inspect_logs.py
      - src/cotscope/kinds
      - src/cotscope/measurements.py
      - src/cotscope/messages.py
      - src/cotscope/params
      - src/cotscope/parsing
      - src/cotscope/probes
      - src/cotscope/protocols
      - src/cotscope/replies.py
      - src/cotscope/scores.py
      - src/cotscope/search
      - src/cotscope/statistics.py
      - src/cotscope/study
      - src/cotscope/tasks
      - src/cotscope/traces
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
        - src/cotscope/cost.py
        - src/cotscope/errors.py
        - src/cotscope/extras.py
        - src/cotscope/files.py
        - src/cotscope/garbage.py
        - src/cotscope/grading
        - src/cotscope/inspect_logs.py
        - src/cotscope/kinds
        - src/cotscope/measurements.py
        - src/cotscope/messages.py
        - src/cotscope/models
        - src/cotscope/params
        - src/cotscope/parsing
        - src/cotscope/probes
        - src/cotscope/progress.py
        - src/cotscope/protocols
        - src/cotscope/replies.py
        - src/cotscope/scores.py
        - src/cotscope/search
        - src/cotscope/session.py
        - src/cotscope/statistics.py
        - src/cotscope/store
        - src/cotscope/study
        - src/cotscope/sweep
        - src/cotscope/tasks
        - src/cotscope/traces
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
      - src/cotscope/cost.py
      - src/cotscope/errors.py
      - src/cotscope/extras.py
      - src/cotscope/files.py
      - src/cotscope/garbage.py
      - src/cotscope/grading
      - src/cotscope/inspect_logs.py
      - src/cotscope/kinds
      - src/cotscope/measurements.py
      - src/cotscope/messages.py
      - src/cotscope/params
      - src/cotscope/parsing
      - src/cotscope/probes
      - src/cotscope/protocols
      - src/cotscope/replies.py
      - src/cotscope/scores.py
      - src/cotscope/scoring
      - src/cotscope/search
      - src/cotscope/solver/recipe_files.py
      - src/cotscope/statistics.py
      - src/cotscope/store
      - src/cotscope/study
      - src/cotscope/tasks
      - src/cotscope/trace_sample.py
      - src/cotscope/traces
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
      - src/cotscope/analysis
      - src/cotscope/cost.py
      - src/cotscope/errors.py
      - src/cotscope/files.py
      - src/cotscope/measurements.py
      - src/cotscope/messages.py
      - src/cotscope/params
      - src/cotscope/parsing
      - src/cotscope/probes
      - src/cotscope/protocols
      - src/cotscope/replies.py
      - src/cotscope/report
      - src/cotscope/scores.py
      - src/cotscope/search
      - src/cotscope/statistics.py
      - src/cotscope/tasks
      - src/cotscope/trace_sample.py
      - src/cotscope/traces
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
