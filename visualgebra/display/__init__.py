"""Galleries, explanations, tables and plots, drawn from plain records."""
