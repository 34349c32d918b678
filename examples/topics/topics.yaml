name: topics
data: messages.csv
columns: {element: text, truth: category}
each:
  prompt: Which topic is each message about?
  kind: text
  choices:
    delivery: where a parcel is, or when it comes
    refund: getting money back
    login: getting into an account
