# Both papers at their own sizes. Run `cotscope plan` first: the first experiment alone is 162,000 calls.
seed: 0
models: {}
experiments:
  sui:
    report: sui
    tasks: [count, parity, cycle]
    lengths: [50, 80, 100]
    items: 1000
    conditions: [cot, ssq-2, ssq-5, ssq-10]
  scot:
    report: scot
    tasks: [modular-sum, word-parity, word-cycle, stack, reverse, modular-expression, odds-first, addition, multiplication, sort]
    lengths:
      default: {min: 20, max: 35}
      multiplication: {min: 4, max: 8}   # digits; the paper gives no count
    items: 50
    conditions: [direct, cot, cot+correct, cot+incorrect, tot, got]
run:
  concurrency: 64
  dask: null
