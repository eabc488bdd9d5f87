"""From the label options to `Labels`."""

from __future__ import annotations

from argparse import Namespace

from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.cells import KINDS


def read_labels(arguments: Namespace) -> Labels | None:
    if not arguments.labels:
        return None
    columns: dict[str, str | None] = {}
    for item in (item.strip() for listed in arguments.columns or () for item in listed.split(",")):
        name, _, kind = item.rpartition(":")
        columns |= {name: kind} if name and kind in KINDS else {item: None}
    if columns:  # a column with a role is read, listed or not
        for role in filter(None, [*(arguments.attribute or ()), arguments.object]):
            if role.casefold() not in map(str.casefold, columns):
                columns[role] = None
    return Labels.read(
        arguments.labels,
        id_column=arguments.id_column,
        columns=columns or None,
        attribute=arguments.attribute,
        object=arguments.object,
        absent=arguments.absent,
        single_valued=dict.fromkeys(arguments.single_valued, True) | dict.fromkeys(arguments.multi_valued, False),
        encoding=arguments.encoding,
        separator=arguments.separator,
    )
