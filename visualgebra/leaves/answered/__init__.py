"""What answers about phrases, counts, relations and whole queries teach the leaves of the other kinds."""
