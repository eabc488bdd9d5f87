"""FiftyOne: the labels.json of its classification and detection exports, and the samples.json of a whole data set."""

import re
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers.folder import SPLIT_NAMES
from visualgebra.labels.readers.object_tables import ObjectTable, object_table, table_of_checks
from visualgebra.labels.readers.objects import Object, ObjectArrays, Record, corners_of, corners_of_size

NAME = "FiftyOne"
_WHOLE_IMAGE, _SHAPES = ("Classification", "Classifications"), ("Detection", "Detections", "Polyline", "Polylines")
_OF_A_LABEL = {"label", "bounding_box", "points", "closed", "filled", "attributes", "tags", "mask", "mask_path"}
_OF_A_LABEL |= {"logits", "instance"}
_OF_A_SAMPLE = re.compile(r"_.*|filepath|metadata|created_at|last_modified_at|(.*_)?id|.*_(tp|fp|fn)")

Field = dict[str, list[Record]]  # the labels of each image whose field is not null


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
    field: Field = {}
    for name, given in content["labels"].items():
        listed = given if isinstance(given, list) else [given]
        if (labels := _named([each if isinstance(each, dict) else {"label": each} for each in listed])) or not listed:
            field[name] = labels
    if _is_predicted(field) and not any("bounding_box" in each for labels in field.values() for each in labels):
        raise DataError(f"{path} holds a model's predictions, with their confidences: export a field of labels")
    images: dict[str, Record | None] = dict.fromkeys(content["labels"])
    objects = []
    for name, labels in field.items():
        for each in labels:
            each["label"] = classes[each["label"]] if classes and isinstance(each["label"], int) else each["label"]
        images[name] = {"label": [str(each["label"]) for each in labels]}
        objects += [_object(name, each) for each in labels if "bounding_box" in each]
    return object_table(path, images, ObjectArrays.of(objects, images, map(str, classes.values())))


def _named(labels: list[Record]) -> list[Record]:
    return [each for each in labels if each.get("label") is not None]


def _is_predicted(field: Field) -> bool:
    return any(each.get("confidence") not in (None, 1) for labels in field.values() for each in labels)


def _object(image: str, label: Record) -> Object:
    """Return a label as an object. What an evaluation left on it, such as `eval` and `eval_id`, is no attribute."""
    attributes = {
        key: value
        for key, value in label.items()
        if key not in _OF_A_LABEL and not re.fullmatch(r"_.*|.*_(id|iou)", key) and f"{key}_id" not in label
    }
    for key, value in (label.get("attributes") or {}).items():
        attributes[key] = value.get("value") if isinstance(value, dict) else value
    points = [point for shape in label.get("points") or () for point in shape]
    outline = corners_of((point[0] for point in points), (point[1] for point in points))
    return Object(image, str(label["label"]), corners_of_size(label.get("bounding_box")) or outline, attributes)


def _read_samples(path: Path, samples: list[Record]) -> ObjectTable:
    records: dict[str, Record] = {sample["filepath"]: {} for sample in samples}
    fields: dict[str, Field] = {}
    shaped, left_out = dict[str, None](), dict[str, str]()
    for sample in samples:
        image = sample["filepath"]
        for name, value in sample.items():
            if value is None or _OF_A_SAMPLE.fullmatch(name):
                continue
            if not isinstance(value, dict):
                records[image][name] = [tag for tag in value if tag not in SPLIT_NAMES] if name == "tags" else value
            elif (kind := value.get("_cls")) in _WHOLE_IMAGE + _SHAPES:
                listed = value.get(kind.lower(), []) if kind.endswith("s") else [value]
                if (labels := _named(listed or [])) or listed == []:
                    fields.setdefault(name, {})[image] = labels
                    shaped |= {name: None} if kind in _SHAPES else {}
            elif "$date" in value or kind == "Regression":
                records[image][name] = value.get("$date", value.get("value"))
            else:
                left_out[name] = f"it holds {kind or 'nested values'}"
    denied = fields.pop("negative_labels", None)
    for name in [name for name, field in fields.items() if _is_predicted(field) or "predict" in name.lower()]:
        left_out[name] = "it holds a model's predictions"
        del fields[name]
    if denied is None:
        table = _table(path, records, fields, [name for name in shaped if name in fields])
    else:  # as FiftyOne keeps Open Images, in which what was not checked is unknown
        table = _table_of_checks(path, list(records), fields.pop("positive_labels", {}), denied, fields)
        others = [*fields, *(name for record in records.values() for name, value in record.items() if value)]
        left_out |= dict.fromkeys(others, "only the checked labels and the detections are read")
        left_out.pop("detections", None)
    table.notes += [f"left out the field {name!r}: {reason}" for name, reason in left_out.items()]
    return table


def _table(path: Path, records: dict[str, Record], fields: dict[str, Field], shaped: list[str]) -> ObjectTable:
    """Return the samples' table. The boxes are the first field of shapes, and others that the same images have."""
    boxed = [name for name in shaped if fields[name].keys() == fields[shaped[0]].keys()]
    objects: dict[tuple[object, ...], Object] = {}  # detections and their segmentations may repeat each other
    for name, field in fields.items():
        for image, labels in field.items():
            if name in boxed:
                found = (_object(image, each) for each in labels)
                objects |= {
                    (image, each.label, *(round(side, 3) for side in each.corners or ())): each for each in found
                }
            else:
                records[image][name] = [str(each["label"]) for each in labels]
    for image in records.keys() - fields[boxed[0]].keys() if boxed else ():
        records[image].setdefault("label", None)
    return object_table(path, records, objects.values())


def _table_of_checks(path: Path, ids: list[str], true: Field, false: Field, others: dict[str, Field]) -> ObjectTable:
    checks = [
        (image, str(each["label"]), answer)
        for field, answer in ((true, True), (false, False))
        for image, labels in field.items()
        for each in labels
    ]
    objects = [_object(image, each) for image, labels in others.get("detections", {}).items() for each in labels]
    return table_of_checks(path, checks, ObjectArrays.of(objects, ids))
