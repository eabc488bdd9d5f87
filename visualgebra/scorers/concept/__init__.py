"""The scorer of one name: by its text, or by labels."""
