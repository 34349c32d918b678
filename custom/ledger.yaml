name: ledger
data: ledger.jsonl
columns: {input: events, truth: closing, start: opening, results: changes}
kind: decimal
prompt: |
  An account opens with a balance of {{ start }} dollars. Then this happens:
  {{ list }}
  What is the closing balance? End your reply with JSON: {"balance": amount}
answer: {json: balance}
each:
  prompt: By how much does each event change the balance? Money out is negative.
  kind: decimal
  combine: sum
