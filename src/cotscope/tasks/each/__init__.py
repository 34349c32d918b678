"""One result for each element: the model reads, and code checks that nothing is lost and keeps the state."""
