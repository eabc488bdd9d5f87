"""Writers of other tools' label formats. A scene is a list of objects: a category, a colour and a box in pixels."""

import csv
import io
import json
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

WIDTH, HEIGHT = 200, 100
CATEGORIES = ["heron", "traffic light", "Möwe", "no"]
COLOURS = ["red", "dark blue"]
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/"'


def save(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def table(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def photo(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (WIDTH, HEIGHT)).save(path, **options)
    return path


def tags(scene):
    return list(dict.fromkeys(label for label, _, _ in scene))


def sized(box, across=1, down=1):
    x0, y0, x1, y1 = box
    return [x0 / across, y0 / down, (x1 - x0) / across, (y1 - y0) / down]


def halves(scenes):
    """The first scene has every category, so the second half may lack some."""
    names = list(scenes)
    return {"train": {n: scenes[n] for n in names[:2]}, "valid": {n: scenes[n] for n in names[2:]}}


def coco_content(scenes):
    return {
        "images": [{"id": 9 + n, "file_name": name, "width": WIDTH, "height": HEIGHT} for n, name in enumerate(scenes)],
        "categories": [{"id": 2 * n, "name": name} for n, name in enumerate(CATEGORIES)],
        "annotations": [
            {
                "image_id": 9 + n,
                "category_id": 2 * CATEGORIES.index(label),
                "bbox": sized(box),
                "attributes": {"colour": colour, "occluded": n % 2 == 0, "rotation": 0.0, "track_id": n},
            }
            for n, scene in enumerate(scenes.values())
            for label, colour, box in scene
        ],
    }


def coco(root, scenes):
    return save(root / "instances.json", coco_content(scenes))


def roboflow_coco(root, scenes):
    for split, part in halves(scenes).items():
        save(root / split / "_annotations.coco.json", coco_content(part))
    return root


def lvis(root, scenes):
    content = coco_content(scenes)
    for image, scene in zip(content["images"], scenes.values(), strict=True):
        image["coco_url"] = f"http://images.example.org/val/{image.pop('file_name')}"
        image["neg_category_ids"] = [2 * n for n, name in enumerate(CATEGORIES) if name not in tags(scene)]
    for annotation in content["annotations"]:
        del annotation["attributes"]
    return save(root / "lvis.json", content)


def cvat(root, scenes):
    def shape(label, colour, box):
        x0, y0, x1, y1 = box
        tag, place = "box", f'xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"'
        if x0 % 2:
            tag, place = "polygon", f'points="{x0},{y0};{x1},{y0};{x0},{y1}"'
        inside = f'<attribute name="colour">{colour}</attribute>'
        return f'<{tag} label={quoteattr(label)} occluded="0" {place}>{inside}</{tag}>'

    images = (
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">{"".join(shape(*each) for each in scene)}</image>'
        for name, scene in scenes.items()
    )
    return save(root / "annotations.xml", f"<annotations><version>1.1</version>{''.join(images)}</annotations>")


def voc(root, scenes):
    for name, scene in scenes.items():
        objects = "".join(
            f"<object><name>{escape(label)}</name><pose>Left</pose><part><name>head</name></part><bndbox>"
            + "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
            + "</bndbox></object>"
            for label, _, box in scene
        )
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        text = f"<annotation><filename>renamed.jpg</filename>{size}{objects}</annotation>"
        save(root / "Annotations" / name.replace(".jpg", ".xml"), text)
        save(root / "JPEGImages" / name)
    return root


def yolo_lines(scene):
    boxes = ((CATEGORIES.index(label), *sized(box, WIDTH, HEIGHT)) for label, _, box in scene)
    return "".join(f"{number} {x + w / 2} {y + h / 2} {w} {h}\n" for number, x, y, w, h in boxes)


def ultralytics(root, scenes):
    for name, scene in scenes.items():
        save(root / "images" / "train" / name)
        if scene:
            save(root / "labels" / "train" / name.replace(".jpg", ".txt"), yolo_lines(scene))
    return save(root / "data.yaml", f"train: images/train\nnames: [{', '.join(CATEGORIES)}]\n")


def darknet(root, scenes):
    for name, scene in scenes.items():
        save(root / name)
        save(root / name.replace(".jpg", ".txt"), yolo_lines(scene))
    return save(root / "classes.txt", "\n".join(CATEGORIES)).parent


def fiftyone(root, scenes):
    labels = {
        name[:-4]: [
            {"label": CATEGORIES.index(label), "bounding_box": sized(box, WIDTH, HEIGHT), "attributes": {"colour": c}}
            for label, c, box in scene
        ]
        for name, scene in scenes.items()
    }
    return save(root / "labels.json", {"classes": CATEGORIES, "labels": labels}).parent


def fiftyone_samples(root, scenes):
    def field(scene, **extra):
        found = [
            {"_cls": "Detection", "label": label, "bounding_box": sized(box, WIDTH, HEIGHT), "colour": c, **extra}
            for label, c, box in scene
        ]
        return {"_cls": "Detections", "detections": found}

    guess = field([("heron", "red", (0, 0, 9, 9))], confidence=0.4)
    samples = [{"filepath": f"data/{n}", "tags": [], "truth": field(s), "guess": guess} for n, s in scenes.items()]
    return save(root / "samples.json", {"samples": samples})


def percent(box):
    return dict(zip(("x", "y", "width", "height"), sized(box, WIDTH / 100, HEIGHT / 100), strict=True))


def label_studio(root, scenes):
    def results(scene):
        for n, (label, colour, box) in enumerate(scene):
            yield {"id": n, "from_name": "colour", "value": {**percent(box), "choices": [colour]}}
            yield {"id": n, "from_name": "label", "value": {**percent(box), "rectanglelabels": [label]}}

    tasks = [
        {"data": {"image": f"/data/upload/1/0a1b2c3d-{name}"}, "annotations": [{"result": list(results(scene))}]}
        for name, scene in scenes.items()
    ]
    return save(root / "project.json", tasks)


def flat_tasks(scenes):
    """The last of each task's three annotators saw nothing."""
    return [
        {"annotation_id": 3 * n + who, "annotator": who, "id": n, "image": f"/data/upload/1/0a1b2c3d-{name}"}
        | {
            "label": [{**percent(box), "rectanglelabels": [label]} for label, _, box in (scene if who < 2 else [])],
            "lead_time": 1.5,
        }
        for n, (name, scene) in enumerate(scenes.items())
        for who in range(3)
    ]


def label_studio_min(root, scenes):
    return save(root / "project.json", flat_tasks(scenes))


def label_studio_csv(root, scenes):
    tasks = [task | {"label": json.dumps(task["label"]) if task["label"] else ""} for task in flat_tasks(scenes)]
    return save(root / "project.csv", table([tasks[0], *(task.values() for task in tasks)]))


def open_images(root, scenes):
    code = {name: f"/m/0{n}" for n, name in enumerate(CATEGORIES)}
    save(root / "class-descriptions.csv", table(zip(code.values(), code, strict=True)))
    checked = [[n[:-4], "verification", code[c], int(c in tags(s))] for n, s in scenes.items() for c in CATEGORIES]
    boxes = [
        [name[:-4], "xclick", code[label], 1, x0 / WIDTH, x1 / WIDTH, y0 / HEIGHT, y1 / HEIGHT, 0]
        for name, scene in scenes.items()
        for label, _, (x0, y0, x1, y1) in scene
    ]
    header = ["ImageID", "Source", "LabelName", "Confidence"]
    return [
        save(root / "labels.csv", table([header, *checked])),
        save(root / "boxes.csv", table([[*header, "XMin", "XMax", "YMin", "YMax", "IsOccluded"], *boxes])),
    ]


def tensorflow(root, scenes):
    rows = [[n, WIDTH, HEIGHT, label, *box] for n, s in scenes.items() for label, _, box in s or [("", "", [""] * 4)]]
    header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]
    return save(root / "_annotations.csv", table([header, *rows]))


def createml(root, scenes):
    def each(label, box):
        x, y, width, height = sized(box)
        return {
            "label": label,
            "coordinates": {"x": x + width / 2, "y": y + height / 2, "width": width, "height": height},
        }

    content = [
        {"image": photo(root / n).name, "annotations": [each(a, box) for a, _, box in s]} for n, s in scenes.items()
    ]
    return save(root / "_annotations.createml.json", content)


def labelme(root, scenes):
    for name, scene in scenes.items():
        shapes = [{"label": label, "points": [box[2:], box[:2]], "shape_type": "rectangle"} for label, _, box in scene]
        content = {"shapes": shapes, "imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        save(save(root / name).with_suffix(".json"), content)
    return root


def roboflow_classes(root, scenes):
    for split, part in halves(scenes).items():
        rows = [[name, *(f" {int(c in tags(s))}" for c in CATEGORIES), int(not s)] for name, s in part.items()]
        save(root / split / "_classes.csv", table([["filename", *(f" {c}" for c in CATEGORIES), " Unlabeled"], *rows]))
    return root


def hugging_face_parquet(root, scenes):
    features = {"labels": {"_type": "List", "feature": {"_type": "ClassLabel", "names": CATEGORIES}}}
    columns = {
        "image": [{"bytes": b"..", "path": name} for name in scenes],
        "labels": [[CATEGORIES.index(label) for label in tags(scene)] for scene in scenes.values()],
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), save(root / "data" / "train-00000-of-00001.parquet"))
    return root


def hugging_face_splits(root, scenes):
    for split, part in halves(scenes).items():
        lines = (json.dumps({"file_name": name, "tags": tags(scene)}) for name, scene in part.items())
        save(root / split / "metadata.jsonl", "\n".join(lines))
    return root


def text_sidecars(root, scenes):
    for n, (name, scene) in enumerate(scenes.items()):
        image = save(root / name)
        save(root / f"{name}.txt" if n % 2 else image.with_suffix(".txt"), ("\n" if n % 2 else ", ").join(tags(scene)))
    return root


def xmp(keywords):
    items = "".join(f"<rdf:li>{escape(word)}</rdf:li>" for word in keywords)
    subject = f"<rdf:Description><dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject></rdf:Description>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {RDF}>{subject}</rdf:RDF></x:xmpmeta>'


def with_iptc(path, keywords):
    block = b"".join(b"\x1c\x02\x19" + len(word).to_bytes(2) + word for word in keywords)
    segment = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(block).to_bytes(4) + block + b"\0" * (len(block) % 2)
    jpeg = photo(path).read_bytes()
    path.write_bytes(jpeg[:2] + b"\xff\xed" + (len(segment) + 2).to_bytes(2) + segment + jpeg[2:])


def keywords(root, scenes):
    """Each photo has a keyword, as one with none is unlabelled."""
    for n, (name, scene) in enumerate(scenes.items()):
        words = [*tags(scene), "photo"]
        if n % 3 == 0:
            with_iptc(root / name, [word.encode("cp1252" if n else "utf-8") for word in words])
        elif n % 3 == 1:
            photo(root / name, xmp=xmp(words).encode())
        else:
            save(photo(root / name, xmp=xmp(["outdated"]).encode()).with_suffix(".xmp"), xmp(words))
    return root


def exiftool(root, scenes):
    rows = [
        [f"./{name}", "12.7", "JPEG", ", ".join(f"photo|{tag}" for tag in tags(s)) or "photo"]
        for name, s in scenes.items()
    ]
    return save(root / "out.csv", table([["SourceFile", "ExifToolVersion", "FileType", "HierarchicalSubject"], *rows]))


WITH_ATTRIBUTES = [coco, roboflow_coco, cvat, fiftyone, fiftyone_samples, label_studio]
WITH_BOXES = [*WITH_ATTRIBUTES, lvis, voc, ultralytics, darknet, label_studio_min, label_studio_csv]
WITH_BOXES += [open_images, tensorflow, createml, labelme]
ALL = [*WITH_BOXES, roboflow_classes, hugging_face_parquet, hugging_face_splits, text_sidecars, keywords, exiftool]
