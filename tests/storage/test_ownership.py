import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from shardline.errors import AccessError, Conflict
from shardline.storage import LocalStore, OwnedStore, open_store


def owner(location, **details):
    store = OwnedStore(open_store(location), "owner.json", "run")
    store.take(lambda earlier: details)
    return store


def test_a_stale_owner_can_neither_write_nor_delete(location):
    stale = owner(location)
    stale.write("key", b"old")
    owner(location).write("key", b"new")
    for action in (stale.check, lambda: stale.write("key", b"stale"), lambda: stale.delete("key")):
        with pytest.raises(Conflict, match="Another run has taken over"):
            action()
    assert stale.base.read("key") == b"new"


def test_a_write_that_is_past_every_check_is_cancelled(tmp_path, monkeypatch):
    stale, replace = owner(tmp_path), Path.replace

    def overtaken(staged, path):
        if path.name == "key":
            monkeypatch.undo()
            owner(tmp_path).write("key", b"new")
        return replace(staged, path)

    monkeypatch.setattr(Path, "replace", overtaken)
    with pytest.raises(Conflict, match="taken over"):
        stale.write("key", b"stale")
    assert (tmp_path / "key").read_bytes() == b"new"


def test_taking_over_aborts_the_upload_that_a_dead_owner_left_open(bucket):
    dead = owner(bucket)
    open_uploads = []

    def chunks():
        yield b"half"
        open_uploads.append(dead.base.client.list_multipart_uploads(Bucket=dead.base.bucket).get("Uploads"))
        owner(bucket)
        open_uploads.append(dead.base.client.list_multipart_uploads(Bucket=dead.base.bucket).get("Uploads"))

    with pytest.raises(Conflict):
        dead.write_stream("key", chunks())
    assert [len(uploads or ()) for uploads in open_uploads] == [1, 0]


def test_a_successor_that_may_not_cancel_uploads_does_not_take_over(bucket, monkeypatch):
    first, second = owner(bucket), OwnedStore(open_store(bucket), "owner.json", "run")

    def deny(**_):
        raise ClientError({"Error": {"Code": "AccessDenied"}}, "AbortMultipartUpload")

    def chunks():
        monkeypatch.setattr(second.base.client, "abort_multipart_upload", deny)
        with pytest.raises(AccessError, match="s3:AbortMultipartUpload"):
            second.take()
        yield b"whole"

    first.write_stream("key", chunks())
    assert first.base.read("key") == b"whole"


def test_a_refused_takeover_disturbs_nobody(location):
    first = owner(location, colour="red")

    def refuse(earlier):
        raise ValueError(earlier["colour"])

    def chunks():
        with pytest.raises(ValueError, match="red"):
            OwnedStore(first.base, "owner.json", "run").take(refuse)
        yield b"whole"

    first.write_stream("key", chunks())
    assert first.base.read("key") == b"whole"


def test_threads_share_an_owner_and_an_object_may_be_empty(location):
    store = owner(location)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda size: store.write(f"files/{size}", bytes(size)), range(16)))
    assert {int(e.key): e.size for e in store.base.child("files").entries()} == {n: n for n in range(16)}


def test_a_writer_paused_in_a_conditional_write_blocks_no_other_and_then_loses(tmp_path, monkeypatch):
    store, replace = LocalStore(tmp_path), Path.replace

    def overtaken(staged, path):
        monkeypatch.undo()
        rival = threading.Thread(target=store.write_if, args=("key", b"rival", None), daemon=True)
        rival.start()
        rival.join(20)
        assert not rival.is_alive()
        return replace(staged, path)

    monkeypatch.setattr(Path, "replace", overtaken)
    with pytest.raises(Conflict):
        store.write_if("key", b"paused", None)
    assert store.read("key") == b"rival"
