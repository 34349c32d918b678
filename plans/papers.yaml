# The plan for the first paper's tables on a numbered list, fixed before its calls. It is run ten items at a time.
#
# Each claim gets a verdict for each model, from an effect that is averaged over the tasks:
# 1. One chain is right less often at the longest length than at the shortest.
# 2. Two chunks beat one chain, at lengths 50, 80 and 100.
# 3. Ten chunks beat one chain, at lengths 80 and 100.
# 4. Accuracy rises from two chunks to five and ten, at lengths 80 and 100.
# 5. Hiding old states (ssq-10 minus history-10) gives more than half of what ten chunks gain, at length 100.
# A claim held if its effect is significant, and failed if its interval rules out an effect of 5 points. The fifth failed
# if the part is shown to be under half. Any other is open, and so is one whose conditions are all at chance or above 95%.
seed: 2026
models:
  smollm3-3b:
    name: HuggingFaceTB/SmolLM3-3B
    engine: openvino
    max_tokens: 2048
    examples: 2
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
    lengths: [10, 25, 50, 80, 100]
    items: 30
    layout: numbered
    conditions: [cot+correct, ssq-2+correct, ssq-5+correct, ssq-10+correct, history-10+correct]
    only:
      ssq-5+correct: {models: [smollm3-3b], lengths: [50, 80, 100]}
      ssq-10+correct: {models: [smollm3-3b], lengths: [50, 80, 100]}
      history-10+correct: {models: [smollm3-3b], lengths: [100]}
    # The longest trace with one line for each element takes 15.8 tokens an element for the 3B, and 16.7 for granite.
    tokens_per_element: 17
