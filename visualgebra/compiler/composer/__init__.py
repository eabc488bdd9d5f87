"""The learned AND and OR of the method `neural`, and their training."""
