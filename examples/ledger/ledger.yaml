name: ledger
data: ledger.jsonl
columns: {input: events, truth: closing, start: opening}
kind: decimal
prompt: |
  An account opens with a balance of {{ start }} dollars. Then this happens:
  {{ list }}
  What is the closing balance? End your reply with JSON: {"balance": amount}
answer: {json: balance}
