"""Average precision under each protocol."""
