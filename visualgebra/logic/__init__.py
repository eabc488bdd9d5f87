"""Reasoning about queries: SAT, decision diagrams, normal forms and SymPy. No torch."""
