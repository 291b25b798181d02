"""What a folder and an S3 prefix must do alike."""

import pickle
import random

import pytest

from shardline.errors import Conflict, CorruptData, NotFound, ShardlineError
from shardline.storage import open_store, read_object


@pytest.fixture
def store(location):
    return open_store(location).child("below")


def test_what_is_written_is_read(store):
    key = "a b/ü+1%20#?.bin"
    store.write(key, b"0123456789")
    store.write("empty", b"")
    assert store.read(key) == read_object(store.locate(key)) == b"0123456789"
    assert (store.read_range(key, 2, 3), store.read_range(key, 10, 0)) == (b"234", b"")
    assert (store.exists(key), store.exists("empty"), store.exists("a b")) == (True, True, False)
    assert pickle.loads(pickle.dumps(store)).read(key) == open_store(f"{store.uri}/").read(key)


@pytest.mark.parametrize(("start", "length"), [(8, 3), (10, 1), (50, 5)])
def test_a_short_read_is_an_error(store, start, length):
    store.write("ten", b"0123456789")
    with pytest.raises(CorruptData, match="below/ten"):
        store.read_range("ten", start, length)


def test_an_absent_key(store, tmp_path):
    for read in (
        store.read,
        lambda k: store.read_range(k, 0, 1),
        lambda k: store.download(k, tmp_path / "x"),
    ):
        with pytest.raises(NotFound, match="below/absent"):
            read("absent")
    store.delete("absent")
    assert (store.exists("absent"), list(store.entries()), store.folders()) == (False, [], [])
    assert not (tmp_path / "x").exists()


def test_listings_are_in_key_order_and_keep_to_the_prefix(store, location):
    keys = ["a-b", "a.b", "a/b", "a/c/d", "a0", "b/e"]
    for key in reversed(keys):
        store.write_if(key, key.encode(), None)
    open_store(location).write("below-too/f", b"")
    assert [(entry.key, entry.size) for entry in store.entries()] == [(key, len(key)) for key in keys]
    assert store.folders() == ["a", "b"]
    store.delete("b/e")
    assert store.folders() == ["a"]


def test_a_conditional_write_loses_to_any_change(store):
    store.write_if("pointer", b"1", None)
    _, tag = store.read_tagged("pointer")
    store.write_if("pointer", b"2", tag)
    for stale in (None, tag):
        with pytest.raises(Conflict):
            store.write_if("pointer", b"3", stale)
    data, tag = store.read_tagged("pointer")
    assert data == b"2"
    store.delete("pointer")
    with pytest.raises(Conflict):
        store.write_if("pointer", b"3", tag)


def test_files_go_up_and_down(store, tmp_path):
    (tmp_path / "up").write_bytes(b"weights")
    store.upload(tmp_path / "up", "model/weights")
    store.download("model/weights", tmp_path / "new" / "down")
    assert (tmp_path / "new" / "down").read_bytes() == b"weights"


@pytest.mark.parametrize("megabytes", [0, 1, 8, 17])
def test_a_stream_of_any_length(store, megabytes):
    chunks = [random.Random(i).randbytes(1 << 10) * (1 << 10) for i in range(megabytes)]
    store.write_stream("stream", iter(chunks))
    assert store.read("stream") == b"".join(chunks)


def test_a_stream_that_fails_leaves_nothing(store):
    def chunks():
        yield bytes(9 << 20)
        raise KeyboardInterrupt

    store.write("stream", b"before")
    with pytest.raises(KeyboardInterrupt):
        store.write_stream("stream", chunks())
    assert store.read("stream") == b"before"
    if store.uri.startswith("s3://"):
        assert "Uploads" not in store.client.list_multipart_uploads(Bucket=store.bucket)
    else:
        assert [path.name for path in store.root.iterdir()] == ["stream"]


@pytest.mark.parametrize("wrong", ["", "gs://bucket/a", "https://example.com/a", "s3://", "s3:///a"])
def test_other_locations_are_refused(wrong):
    with pytest.raises(ShardlineError, match="s3://bucket/prefix"):
        open_store(wrong)
