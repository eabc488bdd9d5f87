"""Everyday text to a tree."""
