import gzip
import shutil
import tarfile

import pytest

from shardline.errors import CorruptData, ShardlineError
from shardline.shards import NO_LABEL, adopt, open_dataset, verify
from tests.shards.sources import labels_of, make_source, picture, reasons, tar_of


def labelled(*labels):
    return tar_of(m for i, label in enumerate(labels) for m in ((f"{i}.bin", b"x"), (f"{i}.cls", label)))


def test_webdatasets_own_shards_are_adopted_unchanged(location, tmp_path):
    import webdataset

    with webdataset.ShardWriter(str(tmp_path / "data-%02d.tar"), maxcount=4, verbose=0) as writer:
        for i in range(10):
            writer.write(
                {"__key__": f"v1.0/{i}", "left.jpg": picture(str(i)), "cls": i % 3, "json": {"i": i}}
            )
    tars = sorted(tmp_path.glob("*.tar"))
    source = make_source(f"{location}/tars", files={tar.name: tar.read_bytes() for tar in tars})
    before = list(source.entries())
    adopt(source, f"{location}/dataset", classes=["a", "b", "c"])

    dataset = open_dataset(f"{location}/dataset")
    theirs = webdataset.WebDataset([str(tar) for tar in tars], shardshuffle=False)
    for i, (ours, seen) in enumerate(zip(dataset.samples(), theirs, strict=True)):
        assert (ours.name, ours.label, ours.image) == (seen["__key__"], i % 3, picture(str(i)))
        assert ours.fields == {key: data for key, data in seen.items() if not key.startswith("__")}
    assert list(source.entries()) == before
    assert not list(dataset.store.child("shards").entries())
    verify(dataset)


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_junk_and_samples_larger_than_a_read(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("shardline.shards.scanning.READ_BYTES", 700)
    long = "ü" * 120
    members = [("./README", b"hi"), (f"./{long}.BIN", bytes(range(256)) * 9), ("./._b.bin", b"x")]
    members += [("./b.bin", b""), ("./b.cls", b"1\n"), ("./__meta__", b"")]
    make_source(tmp_path, files={"one.tar": tar_of(members, format=kind), "other.tar": b""})
    dataset = adopt(tmp_path / "one.tar", tmp_path / "dataset")
    assert [(s.name, s.label, s.fields) for s in dataset.samples()] == [
        (long, NO_LABEL, {"bin": bytes(range(256)) * 9}),
        ("b", 1, {"bin": b"", "cls": b"1\n"}),
    ]
    assert sorted(reasons(dataset, "skipped")) == ["one.tar:._b.bin", "one.tar:README", "one.tar:__meta__"]
    verify(dataset)


def test_names_give_the_splits_and_text_labels_share_one_map(tmp_path):
    files = {"train/0.tar": labelled(b"dog", b"cat"), "x-validation-0.tar": labelled(b"emu", b"dog")}
    dataset = adopt(
        make_source(tmp_path / "tars", files=files | {"empty.tar": tar_of([])}), tmp_path / "dataset"
    )
    assert dataset.classes == ["cat", "dog", "emu"]
    assert (labels_of(dataset), labels_of(dataset, "val")) == (
        {"0": "dog", "1": "cat"},
        {"0": "emu", "1": "dog"},
    )


def test_numbers_keep_their_value(tmp_path):
    dataset = adopt(
        make_source(tmp_path, files={"0.tar": labelled(b"10", b"2", b"-1")}), tmp_path / "dataset"
    )
    assert ([sample.label for sample in dataset.samples()], len(dataset.classes)) == ([10, 2, NO_LABEL], 11)


def test_a_dataset_around_its_tars_can_be_moved(tmp_path):
    adopt(make_source(tmp_path / "here/shards", files={"0.tar": labelled(b"0")}), tmp_path / "here")
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert labels_of(open_dataset(tmp_path / "there")) == {"0": "0"}


WHOLE = labelled(b"0", b"1")


@pytest.mark.parametrize(
    "data",
    [
        WHOLE[:2048],
        WHOLE[:2600],
        WHOLE[:2048] + b"?" + WHOLE[2049:],
        WHOLE + WHOLE,
        b"",
        gzip.compress(WHOLE),
    ],
    ids=["cut between members", "cut in one", "damaged header", "two joined", "empty", "compressed"],
)
def test_a_damaged_tar_is_named(tmp_path, data):
    with pytest.raises(CorruptData, match=r"tars/bad\.tar"):
        adopt(
            make_source(tmp_path / "tars", files={"bad.tar": data, "good.tar": WHOLE}), tmp_path / "dataset"
        )
    assert not (tmp_path / "dataset/dataset.json").exists()


@pytest.mark.parametrize(
    ("files", "classes", "words"),
    [
        ({"0.tar.gz": b""}, None, "is compressed"),
        ({"0.jpg": b""}, None, r"no \.tar file"),
        ({"0.tar": tar_of([("README", b"")])}, None, "no WebDataset samples"),
        (
            {"0.tar": tar_of([("a.jpg", b""), ("b.jpg", b""), ("a.cls", b"0")])},
            None,
            "not next to each other",
        ),
        ({"0.tar": WHOLE}, ["only"], "label 1, but only 1"),
        ({"0.tar": WHOLE}, ["a", "a"], "listed twice"),
        ({"0.tar": labelled(b"emu")}, ["cat"], "'emu', which is not a listed class"),
    ],
)
def test_what_cannot_be_adopted_says_why(tmp_path, files, classes, words):
    with pytest.raises(ShardlineError, match=words):
        adopt(make_source(tmp_path / "tars", files=files), tmp_path / "dataset", classes=classes)
