"""Label files and folders, read as tables."""
