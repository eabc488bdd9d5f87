"""Audits: a random sample that a person checks, and the counts that follow from it."""
