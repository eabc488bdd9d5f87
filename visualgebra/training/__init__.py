"""Fitting the primitives, the operators and the composer."""
