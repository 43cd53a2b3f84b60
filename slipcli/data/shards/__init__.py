"""The stored form of a data set."""
