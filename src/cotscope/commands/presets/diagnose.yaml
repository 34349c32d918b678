# One task with the controls that tell the causes apart. Choose a length at which the model often fails.
seed: 0
models: {}
experiments:
  diagnose:
    tasks: [count]
    lengths: [80]
    items: 500
    conditions: [cot, history-5, filler-5, ssq-5]
    target: 0.95   # the accuracy that you need
run:
  concurrency: 64
  dask: null
