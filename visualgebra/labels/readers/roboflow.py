"""Roboflow's _classes.csv: a yes/no column for each class, and one for the images that have none."""

from pathlib import Path

from visualgebra.tables.table import Table

NAME = "Roboflow"


def matches(table: Table) -> bool:
    return Path(table.source).name == "_classes.csv"


def read(path: Path, table: Table) -> Table:
    table.columns = [column for column in table.columns if column.name != "Unlabeled"]
    return table
