# The plan for both papers' tables at their own lengths. params.yaml holds all of it.
# Lengths and token limits were settled on seed 0, with six items a task.
seed: 2026
models:
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    engine: openvino
    max_tokens: 2048
    examples: 2   # without worked examples, the model ignores the state that it is handed
    cover_steps: true
  granite-2b:
    name: ibm-granite/granite-3.3-2b-instruct
    engine: openvino
    max_tokens: 2048
    examples: 2
    cover_steps: true
experiments:
  sui:
    report: sui
    tasks: [count, parity, cycle]
    lengths: [50, 80, 100]
    items: 30
    layout: flat
    conditions: [cot+correct, ssq-2+correct, ssq-5+correct, ssq-10+correct]
    only:
      ssq-5+correct: {models: [smollm3-3b], lengths: [80, 100]}
      ssq-10+correct: {models: [smollm3-3b], lengths: [80, 100]}
    # A little above a faultless trace, since a lost chain runs on. In granite's tokens, one takes 12 for each element.
    tokens_per_element: {default: 12, cycle: 14, granite-2b: 14}
  controls:
    models: [smollm3-3b]
    tasks: [count]
    lengths: [50]
    items: 30
    layout: flat
    conditions: [cot+correct, history-5+correct, filler-5+correct, ssq-5+correct, summary-5+correct, oracle-5+correct]
    tokens_per_element: 12
  scot:
    report: scot
    models: [smollm3-3b]
    tasks: [modular-sum, word-parity, word-cycle, stack, reverse, modular-expression, odds-first, addition, multiplication, sort]
    # The paper's 20-35 for the regular tasks. For the others, the longest length tried at which cot+correct got any right.
    lengths: {default: [20-35], stack: [15], sort: [15], modular-expression: [10], reverse: [7], odds-first: [7], addition: [5], multiplication: [3]}
    items: 20
    conditions: [direct, cot, cot+correct, cot+incorrect, tot, got]
    tot: {width: 2, rounds: 2, votes: 1}
    got: {width: 2}
    tokens_per_element: 50   # about twice a faultless trace, since `cot` has no template and writes more
