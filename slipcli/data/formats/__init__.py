"""One small reader for each annotation format."""
