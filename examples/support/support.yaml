name: support
data: chats.jsonl
columns: {messages: transcript, question: ask, truth: expected}
kind: int
