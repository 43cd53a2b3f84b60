"""The conformal attribute reliability engine: statistics on plain arrays."""
