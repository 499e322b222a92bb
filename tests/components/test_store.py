import errno

import pytest

from components.common.errors import RollforgeError
from components.io.files import read_json, write_json
from components.io.store import Store


def put(store, text="a", parents=(), **options):
    return store.put("thing", parents, lambda folder: (folder / "f").write_text(text), **options)


def test_the_digest_covers_the_files_and_the_parents_but_not_the_info(tmp_path):
    store = Store(tmp_path)
    first = put(store)
    assert put(store, info={"seconds": 3}).digest == first.digest
    assert len({first.digest, put(store, "b").digest, put(store, parents=[first]).digest}) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "f").write_text("b"),
        lambda folder: (folder / "f").unlink(),
        lambda folder: (folder / "artifact.json").write_text("{"),
    ],
)
def test_damage_is_noticed_and_putting_again_repairs_it(tmp_path, damage):
    store = Store(tmp_path)
    artifact = put(store)
    damage(store.path(artifact))
    assert not store.is_whole(artifact)
    assert store.is_whole(put(store))


def test_a_write_that_fails_leaves_nothing(tmp_path):
    def write(folder):
        (folder / "half").write_text("x")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        Store(tmp_path).put("thing", [], write)
    assert {path.name for path in tmp_path.rglob("*")} <= {"scratch", "lock"}


def test_clearing_scratch_removes_what_the_dead_left_and_spares_a_write_in_progress(tmp_path):
    store = Store(tmp_path)
    (tmp_path / "scratch" / "dead").mkdir(parents=True)
    (tmp_path / "scratch" / "dead.lock").touch()

    def write(folder):
        (folder / "f").write_text("a")
        Store(tmp_path).clear_scratch()

    assert (store.path(store.put("thing", [], write)) / "f").exists()
    assert not list((tmp_path / "scratch").iterdir())


def test_a_file_from_a_later_release_is_refused(tmp_path):
    write_json(tmp_path / "f.json", {"format_version": 2})
    with pytest.raises(RollforgeError, match="format version 2 is unknown"):
        read_json(tmp_path / "f.json")
