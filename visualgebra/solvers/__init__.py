"""The numerical methods that fit and calibrate classifiers. They take tensors, and know no concepts."""
