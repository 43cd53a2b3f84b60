"""Running a model over a data set, for CARE."""
