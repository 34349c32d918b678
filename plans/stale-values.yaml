# Do stale values cause wrong updates? These questions and their analysis were fixed before the measurements.
# params.yaml holds the part that has been run.
#
# 1. Stale values interfere, for a model and a template, if `mask-states` lowers the update error against both the plain
#    trace and the placebo (views.csv). Their share is the part of the wrong updates that the mask removes (stale.csv).
# 2. The effect grows with the number of stale values if `dose` in stale.csv is above 0 and significant.
# 3. Attention predicts which steps fail if `attention` in stale.csv is above 0 and significant.
# 4. Lookalike places mislead if the last column of lookalikes.csv is above 0 and significant. The rule was found on
#    lengths of 50 and 100, so it is tested on 40, which draws other items.
# 5. In the model's own chains, a source counts if it beats its chance, and a remedy if it beats `cot+bare`.
seed: 2026
models:
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    engine: openvino
    max_tokens: 2048
    examples: 2
    cover_steps: true
    dtype: bfloat16
  granite-2b:
    name: ibm-granite/granite-3.3-2b-instruct
    engine: openvino
    max_tokens: 2048
    examples: 2
    cover_steps: true
    dtype: bfloat16
  smol-1-7b:
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    engine: embedded
    max_tokens: 192
    examples: 6
    merge: true
    dtype: bfloat16
experiments:
  counters-bare:
    tasks: [counters]
    lengths: [40]
    items: 16
    probe: {inside: true, template: bare, views: [mask-states, mask-lines]}
  counters-recall:
    tasks: [counters]
    lengths: [40]
    items: 16
    probe: {inside: true, template: recall, views: [mask-states, mask-lines]}
  counters-whole:
    tasks: [counters]
    lengths: [40]
    items: 16
    probe: {inside: true, template: whole, views: [full]}
  lookalikes:
    models: [smollm3-3b]
    tasks: [count, custom/count4.py]
    lengths: [40]
    items: 16
    layout: flat
    probe: {inside: true, views: [mask-lines]}
  counters-chains:
    models: [smollm3-3b]
    tasks: [counters]
    lengths: [100]
    items: 16
    baseline: cot+bare
    conditions: [cot+bare, cot+recall, ssq-5+bare]
    tokens_per_element: 16
