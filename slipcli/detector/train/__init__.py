"""The detector's batches, targets and losses."""
