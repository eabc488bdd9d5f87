import numpy as np
import pytest
import torch
import worlds

from visualgebra import Concept, Index, Labels, VisualgebraError
from visualgebra.evaluation import PairSplit, read_pair_folder


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_one_folder_for_each_class(tmp_path):
    labels = Labels.read(
        write(tmp_path, dict.fromkeys(["train/cat/2020/a.jpg", "val/dog/a.jpg", "dog/b.png", "loose.jpg"], ""))
    )
    assert dict(zip(labels.ids, labels.truth("dog"), strict=True)) == {
        "dog/b.png": 1,
        "train/cat/2020/a.jpg": 0,
        "val/dog/a.jpg": 1,
    }


def test_a_hugging_face_folder(tmp_path):
    labels = Labels.read(
        write(tmp_path, {"metadata.csv": "label,file_name\ncat,x/a.jpg\ndog,x/b.jpg\n", "x/a.jpg": ""})
    )
    assert (labels.ids, labels.concepts) == (["x/a.jpg", "x/b.jpg"], ["cat", "dog"])


def test_cub(tmp_path):
    files = {
        "attributes.txt": "1 has_size::small_(5_-_9_in)\n2 has_wing_color::blue\n",
        "CUB_200_2011/images.txt": "1 001.Gull/Gull_1.jpg\n2 002.Jay/Jay_1.jpg\n",
        "CUB_200_2011/attributes/image_attribute_labels.txt": "1 1 1 4 2.5\n1 2 0 1 3\n2 1 0 3 0  1.5\n2 2 1 4 9\n",
    }
    for folder in (write(tmp_path, files), tmp_path / "CUB_200_2011"):
        labels = Labels.read(folder)
        assert labels.ids == ["001.Gull/Gull_1.jpg", "002.Jay/Jay_1.jpg"]
        assert labels.truth(Concept("has_size::small_(5_-_9_in)")).tolist() == [1, 0]
        assert labels.truth("has_wing_color::blue").tolist()[1] == 1
        assert np.isnan(labels.truth("has_wing_color::blue")[0])  # not visible
    write(tmp_path, {"CUB_200_2011/attributes/image_attribute_labels.txt": "1 1 1 4 2.5\n3 1 1 4 2.5\n"})
    with pytest.raises(VisualgebraError, match="line 2: an unlisted image"):
        Labels.read(tmp_path)


def test_awa2(tmp_path):
    files = {
        "classes.txt": "     1\tzebra\n     2\tblue+whale\n",
        "predicates.txt": "     1\tstripes\n     2\tswims\n     3\tbig\n",
        "predicate-matrix-binary.txt": "1 0 1\n0 1 1\n",
        **dict.fromkeys(
            ["JPEGImages/zebra/zebra_1.jpg", "JPEGImages/zebra/zebra_2.jpg", "JPEGImages/blue+whale/blue+whale_1.jpg"],
            "",
        ),
    }
    labels = Labels.read(write(tmp_path, files))
    assert labels.ids[0] == "blue+whale/blue+whale_1.jpg"
    assert labels.truth("big AND stripes").tolist() == [0, 1, 1]
    with pytest.raises(VisualgebraError, match="2 classes by 3 predicates"):
        Labels.read(write(tmp_path, {"predicate-matrix-binary.txt": "1 0\n0 1\n"}))


def test_the_fields_layout_with_a_folder_for_each_pair(tmp_path):
    for name in ("old_car", "new car", "old_ice_cream", "new_ice_cream", "adj car"):
        worlds.paint(tmp_path / "images" / name, 10)
    pairs = {"train": "old car\nnew car\nold ice_cream\n", "test": "new ice_cream\n"}
    folder = read_pair_folder(
        write(tmp_path, {f"compositional-split/{name}_pairs.txt": text for name, text in pairs.items()})
    )
    assert len(folder.ids) == 40
    assert np.nansum(Labels.read(tmp_path).truth("new ice cream")) == 10
    split = PairSplit.from_folder(folder, Index.build(tmp_path / "images", backbone=worlds.tiny_backbone()))
    assert (len(split.train), len(split.test)) == (27, 13)
    assert [split.test.name(pair) for pair in split.unseen] == [("new", "ice_cream")]


class Payload:
    def __reduce__(self):
        return print, ("this must never run",)


def test_the_natural_split_lists_its_images_and_runs_no_code(tmp_path, capsys):
    pairs = {"train": "old car\n", "val": "old car\n", "test": "new car\nold car\n"}
    write(
        tmp_path,
        {"images/old car/1.jpg": "", "images/2.jpg": ""}
        | {f"compositional-split-natural/{n}_pairs.txt": t for n, t in pairs.items()},
    )
    rows = [("old_car/1.jpg", "old", "car", "train"), ("2.jpg", "new", "car", "test"), ("3.jpg", "NA", "car", "NA")]
    metadata = tmp_path / "metadata_compositional-split-natural.t7"
    torch.save([dict(zip(("image", "attr", "obj", "set"), row, strict=True)) for row in rows], metadata)
    folder = read_pair_folder(tmp_path)
    assert (folder.ids, folder.splits) == (["old car/1.jpg", "2.jpg"], ["train", "test"])
    torch.save([Payload()], metadata)
    with pytest.raises(VisualgebraError, match="not a list of plain dicts"):
        read_pair_folder(tmp_path)
    assert not capsys.readouterr().out


def test_mit_states_as_it_unpacks(tmp_path):
    write(tmp_path, {f"release_dataset/images/{name}/1.jpg": "" for name in ("adj car", "new car", "old town")})
    for folder in (tmp_path, tmp_path / "release_dataset", tmp_path / "release_dataset" / "images"):
        labels = Labels.read(folder)
        assert labels.ids[1] == "new car/1.jpg"
        np.testing.assert_array_equal(labels.truth("new car"), [np.nan, 1, 0])
    with pytest.raises(VisualgebraError, match="downloads have no split"):
        read_pair_folder(tmp_path)


def test_ut_zappos_as_it_unpacks(tmp_path):
    rows = "CID,Category,SubCategory,Material\n1-72,Boots,Ankle,Suede;Rubber\n2-3,Shoes,Flats,Suede\n"
    assert (
        "ut-zap50k-images is unpacked" in Labels.read(write(tmp_path, {"ut-zap50k-data/meta-data.csv": rows})).notes[0]
    )
    labels = Labels.read(write(tmp_path, {"ut-zap50k-images/Boots/Ankle/Acme/1.72.jpg": ""}))
    assert labels.align(["Boots/Ankle/Acme/1.72.jpg"])[0].truth("rubber AND boots").tolist() == [1]
    with pytest.raises(VisualgebraError, match="no images/ folder.*sort UT-Zappos"):
        read_pair_folder(write(tmp_path, {"compositional-split/train_pairs.txt": "Suede Boots.Ankle"}))
