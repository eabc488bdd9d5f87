"""UT-Zappos50K's meta-data.csv and meta-data-bin.csv, where the image 100627.72.jpg has the id 100627-72."""

from pathlib import Path

from visualgebra.tables.table import Column, Table

NAME = "UT-Zappos50K"
METADATA = ("meta-data.csv", "ut-zap50k-data/meta-data.csv")


def matches(table: Table) -> bool:
    return table.names[:1] == ["CID"] and Path(table.source).name.startswith("meta-data")


def read(path: Path, table: Table) -> Table:
    home = path.resolve().parent
    if not any(found for place in (home, home.parent) for found in place.glob("ut-zap50k-images*/")):
        table.notes.append(f"{path} names its images only once ut-zap50k-images is unpacked beside its folder")
        return table
    ids = table["CID"]
    table.columns[0] = Column("CID", [f"{str(cell).replace('-', '.')}.jpg" for cell in ids.cells], ids.codes)
    return table
