"""From a bound query to a classifier, with one file for each method."""
