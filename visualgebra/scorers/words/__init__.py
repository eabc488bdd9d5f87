"""Words that no label names, on a backbone that reads text."""
