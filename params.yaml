# What to run. docs/reference/params.md has every key, and docs/method/findings.md says what came out.
seed: 2026
models:
  smol-360m:
    name: HuggingFaceTB/SmolLM2-360M-Instruct
    engine: embedded
    max_tokens: 192
    examples: 6   # so small a model cannot follow a step template without worked examples
    merge: true   # it is deterministic, so equal prompts are asked once
  smol-1-7b:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    engine: embedded
    max_tokens: 192
    examples: 6
    merge: true
    dtype: bfloat16
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    engine: openvino
    max_tokens: 2048
    examples: 2   # without worked examples, the model ignores the state that it is handed
    cover_steps: true   # the examples show every kind of step, such as a cycle that wraps
    dtype: bfloat16
  granite-2b:
    name: ibm-granite/granite-3.3-2b-instruct
    engine: openvino
    max_tokens: 2048
    examples: 2
    cover_steps: true
    dtype: bfloat16
  olmo-1b:   # only its weights are read
    name: allenai/OLMo-2-0425-1B-Instruct
    weights: allenai/OLMo-2-0425-1B-Instruct
    engine: openvino
    examples: 1
experiments:
  sui:   # the first paper, with the elements numbered
    report: sui
    models: [smollm3-3b, granite-2b]
    tasks: [count, parity, cycle]
    lengths: [10, 25, 50, 80, 100]
    items: 10
    target: 0.8
    layout: numbered
    conditions: [cot+correct, ssq-2+correct, ssq-5+correct, ssq-10+correct, history-10+correct]
    only:
      ssq-5+correct: {models: [smollm3-3b], lengths: [50, 80, 100]}
      ssq-10+correct: {models: [smollm3-3b], lengths: [50, 80, 100]}
      history-10+correct: {models: [smollm3-3b], lengths: [100]}
    # The longest trace with one line for each element takes 15.8 tokens an element for the 3B, and 16.7 for granite.
    tokens_per_element: 17
  sui-flat:   # the same items as a flat list, which is the paper's own layout
    report: sui
    models: [smollm3-3b, granite-2b]
    tasks: [count, parity, cycle]
    lengths: [50, 80, 100]
    items: 30
    target: 0.8
    layout: flat
    conditions: [cot+correct, ssq-2+correct, ssq-5+correct, ssq-10+correct]
    only:
      ssq-5+correct: {models: [smollm3-3b], lengths: [80, 100]}
      ssq-10+correct: {models: [smollm3-3b], lengths: [80, 100]}
    # A little above a faultless trace, since a lost chain runs on. In granite's tokens, one takes 12 for each element.
    tokens_per_element: {default: 12, cycle: 14, granite-2b: 14}
  controls:   # why do chunks help on a flat list?
    models: [smollm3-3b]
    tasks: [count]
    lengths: [50]
    items: 30
    target: 0.8
    layout: flat
    conditions: [cot+correct, history-5+correct, filler-5+correct, ssq-5+correct, summary-5+correct, oracle-5+correct]
    tokens_per_element: 12
  scot:   # the second paper
    report: scot
    models: [smollm3-3b]
    tasks: [modular-sum, word-parity, word-cycle, stack, reverse, modular-expression, odds-first, addition, multiplication, sort]
    # The paper's 20-35 for the regular tasks. For the others, the longest length tried on seed 0 at which cot+correct got any right.
    lengths: {default: [20-35], stack: [15], sort: [15], modular-expression: [10], reverse: [7], odds-first: [7], addition: [5], multiplication: [3]}
    items: 20
    target: 0.8
    conditions: [direct, cot, cot+correct, cot+incorrect, tot, got]
    tot: {width: 2, rounds: 2, votes: 1}
    got: {width: 2}
    tokens_per_element: 50   # about twice a faultless trace, since `cot` has no template and writes more
  inside:   # which part of a step goes wrong on a flat list, read off the weights
    models: [smollm3-3b]
    tasks: [count, parity, cycle]
    lengths: {default: [50], count: [100]}
    items: 12
    target: 0.8
    layout: flat
    probe: {inside: true, views: [numbered, mask-states], dtype: float32}
    conditions: [cot+correct]
    only:
      cot+correct: {tasks: [count]}
    max_tokens: 1280
  counters-bare:   # do old states interfere where a step must choose among them?
    models: [smollm3-3b, granite-2b, smol-1-7b, olmo-1b]
    tasks: [counters]
    lengths: [40]
    items: 16
    probe: {inside: true, template: bare, views: [mask-states]}
  counters-recall:
    models: [smollm3-3b, granite-2b, smol-1-7b, olmo-1b]
    tasks: [counters]
    lengths: [40]
    items: 16
    probe: {inside: true, template: recall, views: [mask-states]}
  counters-chains:
    models: [smollm3-3b]
    tasks: [counters]
    lengths: [40, 100]   # 40 is the length of the search for a fix
    items: 16
    target: 0.8
    baseline: cot+bare
    conditions: [cot+bare, cot+recall, ssq-5+bare, history-5+bare, filler-5+bare]
    only:
      history-5+bare: {lengths: [40]}
      filler-5+bare: {lengths: [40]}
    tokens_per_element: 16
  fix:   # the search for a fix
    models: [smollm3-3b]
    tasks: [count]
    lengths: [50]
    layout: numbered   # as the probes advise
    target: 0.8
    search: [fix]
    keep: [template, layout]   # a race of all wordings would take hours on two cores
    max_chunk: 17   # replies to longer chunks often run on to the token limit
    budget: {max_calls: 5000}
    max_tokens: 1280
  fix-long:   # the same search where more can go wrong
    models: [smollm3-3b]
    tasks: [cycle]
    lengths: [100]
    layout: numbered
    target: 0.8
    search: [fix]
    keep: [template, layout]
    max_chunk: 10
    budget: {max_calls: 7000}
    max_tokens: 512
  fix-counters:   # and where old states interfere
    models: [smollm3-3b]
    tasks: [counters]
    lengths: [40]
    layout: numbered
    target: 0.8
    search: [fix]
    keep: [layout]
    max_chunk: 10
    budget: {max_calls: 600}
    max_tokens: 512
  fix-parity:   # and where a guess is right half of the time
    models: [smollm3-3b]
    tasks: [parity]
    lengths: [50]
    layout: numbered
    target: 0.8
    search: [fix]
    keep: [template, layout]
    max_chunk: 10
    budget: {max_calls: 2000}
    max_tokens: 512
  customers:   # a task file whose answer is not its state
    models: [smollm3-3b]
    tasks: [custom/customers.yaml]
    target: 0.8
    search: [fix]
    budget: {max_calls: 1000}
    max_tokens: 768
  ledger:   # a task file whose prompt fails, raced against one result for each element
    models: [smollm3-3b]
    tasks: [custom/ledger.yaml]
    target: 0.8
    search: [fix]
    max_chunk: 20
    budget: {max_calls: 1500}
    max_tokens: 1024
  short:   # quick to run again with another seed
    models: [smol-360m, smol-1-7b]
    tasks: [count, parity, cycle]
    lengths: [4, 8, 12]
    items: 50
    target: 0.8
    conditions: [cot+correct, ssq-2+correct, ssq-4+correct]
  fix-short:   # can so small a model be helped at all?
    models: [smol-360m]
    tasks: [parity]
    lengths: [12]
    target: 0.8
    search: [fix]
    keep: [template, layout]
    budget: {max_calls: 2000}
run:
  concurrency: 64
  dask: null
