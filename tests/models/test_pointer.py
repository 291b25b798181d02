from concurrent.futures import ThreadPoolExecutor

import pytest

from shardline.errors import Conflict, CorruptData, NotFound, ShardlineError
from shardline.models import promote, promoted_models, read_pointer, rollback
from shardline.storage import open_store
from tests.models.files import publish_bytes


@pytest.fixture
def models(location):
    for _ in range(3):
        publish_bytes(location)
    return location


@pytest.fixture
def just_before_the_write(models, monkeypatch):
    """Lets a rival act between a command's read of the pointer and its write."""

    def arrange(rival):
        kind = type(open_store(models))
        write_if = kind.write_if

        def interrupted(*arguments):
            monkeypatch.setattr(kind, "write_if", write_if)
            rival()
            write_if(*arguments)

        monkeypatch.setattr(kind, "write_if", interrupted)

    return arrange


def test_publishing_promotes_nothing(models):
    assert read_pointer(models, "net") is None
    assert promoted_models(models) == {}


def test_rollbacks_walk_back_through_the_promotions(models):
    for version in (2, 1, 3, 3):
        promote(models, "net", version)
    assert [rollback(models, "net").version for _ in range(2)] == [1, 2]
    with pytest.raises(ShardlineError, match="Nothing was promoted before version 2"):
        rollback(models, "net")
    assert promoted_models(models)["net"].version == 2


@pytest.mark.parametrize("earlier", [(), (1,)])
def test_two_promotions_at_once_both_count(models, just_before_the_write, earlier):
    for version in earlier:
        promote(models, "net", version)
    just_before_the_write(lambda: promote(models, "net", 2))
    promote(models, "net", 3)
    pointer = read_pointer(models, "net")
    assert (*pointer.history, pointer.version) == (*earlier, 2, 3)


def test_many_promotions_at_once_all_count(tmp_path):
    versions = [publish_bytes(tmp_path).version for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda version: promote(tmp_path, "net", version), versions))
    pointer = read_pointer(tmp_path, "net")
    assert sorted((*pointer.history, pointer.version)) == versions


def test_a_rollback_does_not_undo_a_promotion_that_it_has_not_seen(models, just_before_the_write):
    promote(models, "net", 1)
    promote(models, "net", 2)
    just_before_the_write(lambda: promote(models, "net", 3))
    with pytest.raises(Conflict, match="changed during the rollback"):
        rollback(models, "net")
    assert read_pointer(models, "net").version == 3


def test_the_pointer_never_moves_to_a_broken_version(models):
    promote(models, "net", 1)
    promote(models, "net", 2)
    open_store(models).write("net/1/model.bin", b"other")
    open_store(models).delete("net/3/model.bin")
    with pytest.raises(NotFound, match=r"3/model\.bin"):
        promote(models, "net", 3)
    with pytest.raises(NotFound, match="no version 4"):
        promote(models, "net", 4)
    with pytest.raises(CorruptData, match=r"1/model\.bin"):
        rollback(models, "net")
    assert read_pointer(models, "net").version == 2


def test_a_rollback_needs_a_promoted_model(models):
    with pytest.raises(ShardlineError, match="No version of net is promoted"):
        rollback(models, "net")
    with pytest.raises(NotFound, match="no model other"):
        rollback(models, "other")


def test_a_newer_pointer_is_not_overwritten(models):
    open_store(models).write("net/promoted.json", b'{"format": 2}')
    with pytest.raises(ShardlineError, match="has format 2"):
        promote(models, "net", 1)
    assert open_store(models).read("net/promoted.json") == b'{"format": 2}'
