"""The torch modules that a query is built from."""
