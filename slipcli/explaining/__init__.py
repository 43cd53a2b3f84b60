"""Where a model sees the evidence for each value of a prompt."""
