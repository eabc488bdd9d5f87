"""FiftyOne: the labels.json of its classification and detection exports, and the samples.json of a whole data set."""

from pathlib import Path
from typing import Any

from visualgebra.labels.readers.objects import Object, ObjectTable, Record, corners_of_size, object_table

NAME = "FiftyOne"
_OWN_FIELDS = {"label", "bounding_box", "attributes", "tags", "mask", "mask_path", "logits", "instance"}
_KINDS = {"Classification": None, "Classifications": "classifications", "Detections": "detections"}


def matches(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    if isinstance(content.get("samples"), list):
        return any(isinstance(sample, dict) and "filepath" in sample for sample in content["samples"][:1])
    return isinstance(content.get("labels"), dict) and content.keys() <= {"classes", "labels"}


def read(path: Path, content: Any) -> ObjectTable:
    if "samples" in content:
        return _read_samples(path, content["samples"])
    classes = dict(enumerate(content.get("classes") or []))
    images: dict[str, Record | None] = {}
    objects: list[Object] = []
    for name, labels in content["labels"].items():
        listed = labels if isinstance(labels, list) else [labels]
        images[name] = None if labels is None else {"label": _split(name, listed, classes, objects)}
    return object_table(path, images, objects)


def _split(image: str, labels: list[Any], classes: dict[int, str], objects: list[Object]) -> list[str]:
    """The labels of the whole image. Those with a box go to `objects`."""
    tags = []
    for each in labels:
        fields = each if isinstance(each, dict) else {"label": each}
        label = classes[fields["label"]] if classes and isinstance(fields["label"], int) else str(fields["label"])
        if "bounding_box" in fields:
            extra = {key: value for key, value in fields.items() if key not in _OWN_FIELDS and key[0] != "_"}
            for key, value in (fields.get("attributes") or {}).items():
                extra[key] = value.get("value") if isinstance(value, dict) else value
            objects.append(Object(image, label, corners_of_size(fields["bounding_box"]), extra))
        else:
            tags.append(label)
    return tags


def _read_samples(path: Path, samples: list[Record]) -> ObjectTable:
    """A field whose labels have a confidence holds a model's predictions."""
    fields: dict[str, dict[str, list[Record]]] = {}
    for sample in samples:
        for field, value in sample.items():
            if isinstance(value, dict) and value.get("_cls") in _KINDS:
                key = _KINDS[value["_cls"]]
                fields.setdefault(field, {})[sample["filepath"]] = value.get(key, []) if key else [value]
    predicted = [
        field
        for field, by_image in fields.items()
        if any(each.get("confidence") not in (None, 1) for labels in by_image.values() for each in labels)
    ]
    images: dict[str, Record | None] = dict.fromkeys(sample["filepath"] for sample in samples)
    objects: list[Object] = []
    for field, by_image in fields.items():
        boxed = any("bounding_box" in each for labels in by_image.values() for each in labels)
        for name, labels in by_image.items() if field not in predicted else ():
            tags = _split(name, labels, {}, objects)
            images[name] = (images[name] or {}) | ({field: tags} if tags or not boxed else {})
    table = object_table(path, images, objects)
    table.notes += [f"left out the field {field!r}: it holds a model's predictions" for field in predicted]
    return table
