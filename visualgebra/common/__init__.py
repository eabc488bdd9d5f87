"""Small helpers that several parts share. None knows what a query is."""
