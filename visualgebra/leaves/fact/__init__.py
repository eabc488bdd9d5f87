"""Facts: values that are looked up and never learned, such as a price or a date."""
