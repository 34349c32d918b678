name: customers
data: customers.jsonl
columns: {input: orders, truth: best, fields: [shop]}
kind: text
prompt: |
  These are today's orders at {{ shop }}:
  {{ list }}
  Which customer bought the most boxes in all? End your reply with JSON: {"customer": "the name"}
answer: {json: customer}
