"""A scorer for each type of atom: its torch module, its fitting and its stored form."""
