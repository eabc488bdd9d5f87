"""Logistic regression and calibration."""
