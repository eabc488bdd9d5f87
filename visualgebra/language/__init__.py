"""The query language: its tree, parsing, printing and rule files. No torch."""
