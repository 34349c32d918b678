# A first look: short inputs and few items, so expect wide intervals.
seed: 0
models: {}
experiments:
  sui:
    report: sui
    tasks: [count, parity, cycle]
    lengths: [4, 8]
    items: 6
    conditions: [cot+correct, ssq-2+correct, ssq-4+correct]
run:
  concurrency: 64
  dask: null
