"""Running a query on a table where it lies: as a filter of a data frame, or as SQL."""
