"""A folder with its labels, index, model, answers and named queries: what the commands and the app both work on."""
