"""The torch modules that all scorers share."""
