"""Open a model's store in a study's folder, and make sure that nothing already bought is bought again."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cotscope.errors import UserError, note
from cotscope.files import Layout, as_committed, atomically, check_writable
from cotscope.store import Journal, Record, Store


def inside(slug: str) -> str:
    """Names the store of a model's measurements. The underscore keeps parquet readers from taking them for replies."""
    return f"{slug}/_inside"


def read_store(layout: Layout, slug: str) -> Store:
    """Moves no file."""
    return Store(Record(layout.record(slug)), Journal(layout.journal(slug)))


@contextmanager
def own_store(layout: Layout, slug: str) -> Iterator[Store]:
    """The store with damaged files set aside. A second run on this model waits, and then asks only what is left."""
    lock = wait_for_lock(layout, slug, f"Another run is asking {slug} in this study; waiting for it to end.")
    damaged = _damaged(layout, slug)
    journal = Journal(layout.journal(slug), damaged / "journal")
    try:
        record = Record(layout.record(slug), damaged)
        if [path for path in record.unreadable if _restore_from_git(path)]:
            record = Record(layout.record(slug), damaged)
        yield Store(record, journal)
    finally:
        journal.close()
        lock.release()


@contextmanager
def shared_store(layout: Layout, slug: str) -> Iterator[Store]:
    """For callers that must not wait for each other. Each writes a file of its own, and none moves any."""
    store = read_store(layout, slug)
    with closing(store.journal):
        yield store


def wait_for_lock(layout: Layout, name: str, waiting: str) -> BaseFileLock:
    check_writable(layout.private)
    lock = FileLock(layout.private / f"{name.replace('/', '.')}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(waiting)
        lock.acquire()
    return lock


def slugs_asked(layout: Layout) -> list[str]:
    """Also those that have since been taken out of params.yaml."""
    folders = [*layout.record("").glob("*"), *layout.journal("").glob("*")]
    return sorted({folder.name for folder in folders if folder.is_dir()})


def check_pulled(layout: Layout, slug: str) -> None:
    """Refuse to buy while dvc.lock lists replies that are not here. Files set aside as damaged are known to be lost."""
    listed = _locked(layout, slug)
    present = [path for path in layout.record(slug).rglob("*") if path.is_file() and path.suffix != ".partial"]
    lost = [path for name in (slug, inside(slug)) for path in _damaged(layout, name).glob("*") if path.is_file()]
    fewer = len(present) + len(lost) < listed.get("nfiles", 0)
    if fewer or (not lost and sum(path.stat().st_size for path in present) < listed.get("size", 0)):
        folder = f"data/replies/{slug}"
        raise UserError(
            f"dvc.lock lists replies in {folder} that are not there, and they will not be bought again unasked. "
            f"Get them with `dvc pull`, or `git checkout -- {folder}` if git holds them. "
            "To buy them anew, run `cotscope run --afresh`."
        )


def check_no_batch(layout: Layout, slug: str) -> None:
    submission = next(batches(layout, slug).glob("*.batch.json"), None)
    if submission:
        raise UserError(
            f"a batch for {slug} is submitted but not collected. Run `cotscope batch run {slug}` first, "
            f"or delete {submission} to give the batch up."
        )


def batches(layout: Layout, slug: str) -> Path:
    return layout.private / "batches" / slug


def _damaged(layout: Layout, slug: str) -> Path:
    """One folder for each state of the lock, so that an old loss does not excuse a new absence."""
    return layout.private / "damaged" / slug / str(_locked(layout, slug).get("md5", "unlocked"))[:8]


def _locked(layout: Layout, slug: str) -> dict[str, Any]:
    try:
        stages = YAML(typ="safe").load(layout.root / "dvc.lock")["stages"]
        return stages[f"generate@{slug.partition('/')[0]}"]["outs"][0]
    except (FileNotFoundError, KeyError, TypeError, YAMLError):
        return {}


def _restore_from_git(path: Path) -> bool:
    committed = as_committed(path.parent, path.name)
    if committed is None:
        return False
    with atomically(path) as scratch:
        scratch.write_bytes(committed)
    note(f"{path} is restored from git.")
    return True
