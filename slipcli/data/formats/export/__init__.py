"""Writing a data set in the forms of other tools."""
