"""Folders as users have them."""

import pytest

from ecojet import DatasetError
from ecojet.frames import folders
from ecojet.frames.folders import find_labelled


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).mkdir() if name.endswith("/") else (root / name).touch()
    return root


def found(root, split="train"):
    files = find_labelled(root, split)
    return [(label, path.name) for label, path in zip(files.labels, files.paths, strict=True)]


def test_names_nesting_and_clutter(tmp_path):
    make(tmp_path, "good/A 1.JPG", "good/monday/night/b.Tiff", "брак/部品.png", "raye\u0301/c.bmp")
    make(tmp_path, "good/Thumbs.db", "good/._A 1.JPG", ".DS_Store", "notes.txt", "good/labels.csv", "desktop.ini")
    make(tmp_path, ".git/x.png", "good/.ipynb_checkpoints/x.png", "__MACOSX/good/x.png", "good/@eaDir/x.png")
    (tmp_path / "good/monday/loop").symlink_to(tmp_path / "good")
    assert found(tmp_path) == [("good", "A 1.JPG"), ("good", "b.Tiff"), ("rayé", "c.bmp"), ("брак", "部品.png")]


def test_train_and_test_never_become_classes(tmp_path):
    make(tmp_path, "Train/a/1.png", "Train/b/2.png", "test/a/3.png", "val/a/4.png", "ground_truth/a/5.png", "plot.png")
    assert found(tmp_path) == [("a", "1.png"), ("b", "2.png")]
    assert found(tmp_path, "test") == [("a", "3.png")]


def test_only_the_other_split_is_not_used_instead(tmp_path):
    with pytest.raises(DatasetError, match="holds test/ but no train/"):
        found(make(tmp_path, "test/a/1.png", "test/b/2.png"))


def test_a_class_may_be_called_valid(tmp_path):
    assert found(make(tmp_path, "invalid/1.png", "valid/2.png")) == [("invalid", "1.png"), ("valid", "2.png")]


def test_a_folder_of_photos_is_one_class(tmp_path):
    assert found(make(tmp_path, "good/1.png") / "good") == [("good", "1.png")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a/1.png", "b/"], "b: this class has no photos"),
        (["a/1.png", "b/Thumbs.db"], "b: this class has no photos"),
        (["a/1.png", "stray.png"], "stray.png: lies beside the class folders"),
        (["notes.txt"], "holds no photos"),
        (["a/" + "d/" * 40 + "1.png"], "limit of 32 folders"),
    ],
)
def test_a_bad_folder_is_named_with_its_cause(names, cause, tmp_path):
    with pytest.raises(DatasetError, match=cause):
        found(make(tmp_path, *names))


def test_a_missing_folder(tmp_path):
    with pytest.raises(DatasetError, match=r"nowhere: .*No such file"):
        found(tmp_path / "nowhere")


def test_too_many_photos(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_PHOTOS", 2)
    with pytest.raises(DatasetError, match="past the limit"):
        found(make(tmp_path, "a/1.png", "a/2.png", "b/3.png"))
