from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from shardline.errors import Conflict, NotFound, ShardlineError
from shardline.storage import open_store


def test_links_are_followed_but_not_in_circles(tmp_path):
    store = open_store(tmp_path)
    store.write("real/file", b"data")
    for name, target in {"alias": "real", "broken": "nowhere", "itself": "itself", "real/up": ".."}.items():
        (tmp_path / name).symlink_to(target)
    assert [entry.key for entry in store.entries()] == ["alias/file", "broken", "itself", "real/file"]
    for key in ("broken", "itself"):
        with pytest.raises(NotFound):
            store.read(key)


def test_a_listing_survives_deletions(tmp_path):
    store = open_store(tmp_path)
    for key in ("a", "b", "c/d", "e"):
        store.write(key, b"")
    entries = store.entries()
    next(entries)
    store.delete("b")
    store.delete("c/d")
    (tmp_path / "c").rmdir()
    assert [entry.key for entry in entries] == ["e"]


def test_no_key_leads_outside(tmp_path):
    for key in ("../outside", str(tmp_path / "outside")):
        with pytest.raises(ShardlineError, match="leads outside"):
            open_store(tmp_path / "store").write(key, b"")
    assert not (tmp_path / "outside").exists()


def test_racing_conditional_writes_lose_no_update(tmp_path):
    store = open_store(tmp_path)
    store.write("count", b"0")

    def add_one(_):
        while True:
            data, tag = store.read_tagged("count")
            with suppress(Conflict):
                return store.write_if("count", b"%d" % (int(data) + 1), tag)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(20)))
    assert store.read("count") == b"20"
