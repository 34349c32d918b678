# Both papers at their own sizes. Run `cotscope plan` first: the first experiment alone is 213,000 calls.
seed: 0
models: {}
experiments:
  sui:
    report: sui
    tasks: [count, parity, cycle]
    lengths: [50, 80, 100]
    items: 1000
    # Add history-10 for a verdict on whether the gain comes from hiding old states. The paper has no such control.
    conditions: [cot, ssq-2, ssq-5, ssq-10, oracle-2, oracle-5, oracle-10]
    only:   # On parity, the paper hands each chunk the true count.
      oracle-2: {tasks: [parity]}
      oracle-5: {tasks: [parity]}
      oracle-10: {tasks: [parity]}
    prompts:   # The paper's information in the paper's order, but in our words. Its own wording may be pasted here.
      solve:
        count: |
          Count how often the letter 'a' occurs in the list below, counting on from {{ start }}. {{ method }} {{ ending }} {{ example }}

          {{ input }}
        parity: |
          Decide whether the letter 'a' occurs an even number of times in the list below, counting on from {{ start }}. {{ method }} {{ ending }} {{ example }}

          {{ input }}
        cycle: |
          A ring has five positions, 0 to 4. Begin at position {{ start }} and make every move in the list below, wrapping around: 0 means stay, 1 means go up by one and 2 means go down by one. Find where you end. {{ method }} {{ ending }} {{ example }}

          {{ input }}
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
