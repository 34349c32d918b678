name: customers
data: customers.jsonl
columns: {input: orders, truth: best, fields: [shop]}
kind: text
prompt: |
  These are today's orders at {{ shop }}:
  {{ list }}
  Which customer bought the most boxes in all? End your reply with JSON: {"customer": "the name"}
answer: {json: customer}
each:
  prompt: Who placed each order, and for how many boxes?
  kind: record
  examples: {"hotel: 4 boxes": {customer: hotel, boxes: 4}}
  combine: {sum: boxes, by: customer}
  pick: max
