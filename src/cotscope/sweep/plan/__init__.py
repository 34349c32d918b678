"""What a sweep would cost, worked out without asking the model."""
