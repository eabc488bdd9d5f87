"""What users know of their images, and the names that a query may use."""
