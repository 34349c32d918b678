import errno
import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from io import FileIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cotscope import UserError
from cotscope.replies import Reply
from cotscope.store import Journal, Record, Store, entries
from cotscope.study import load_study
from cotscope.sweep import generate
from tests.support.solvers import counting, erratic
from tests.support.studies import FIXTURES


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)
    return bytes(data)


def test_the_record_wins_then_the_earliest(tmp_path):
    for text, time in (("late", 3.0), ("early", 2.0), ("latest", 4.0)):
        Journal(tmp_path / "journal").put(Reply("key", text, time=time))
    store = Store(Record(tmp_path / "record"), Journal(tmp_path / "journal"))
    assert store.get("key").text == "early"
    store.record.add([(Reply("key", "recorded", time=9.0), "item")])
    assert store.get("key").text == "recorded"


def test_only_what_is_new_is_asked(serve, folder):
    server = serve()
    study = folder(server.url, lengths=[40])

    def asked():
        before = len(server.requests)
        study.generate()
        return len(server.requests) - before

    assert asked() == 10
    study.experiment["items"] = 13
    assert asked() == 3
    study.experiment["conditions"] = ["cot", "ssq-1", "ssq-2"]
    assert asked() == 2 * 13
    study.params["models"]["twin"] = dict(study.model)
    assert asked() == 3 * 13
    study.params["run"]["concurrency"] = 3
    study.model["base_url"] = "http://127.0.0.1:9/v1"
    study.model |= {"api_key_env": "NOT_SET", "temperature": 0.0, "same_model": True}
    study.params["experiments"]["again"] = study.experiment | {"items": 4}
    assert asked() == 0


@pytest.mark.parametrize("change", [{"revision": "b"}, {"max_tokens": 9}, {"temperature": 1}, {"extra_body": {"a": 1}}])
def test_another_setting_is_another_reply_and_the_old_stays(serve, folder, change):
    server = serve()
    study = folder(server.url).generate()
    study.model |= change
    study.generate()
    assert len(server.requests) == pq.read_table(study.root / "data/replies/m").num_rows == 20


def test_equal_prompts_are_separate_calls_unless_merged(serve, folder):
    apart, merged = serve(), serve(delay=0.02)
    folder(apart.url, lengths=[1], items=30, name="apart").generate()
    study = folder(merged.url, {"merge": True}, lengths=[1], items=30, report="sui").report()
    assert (len(apart.requests), len(merged.requests)) == (30, 2)
    assert "n = 30, 2 distinct calls" in (study.root / "reports/e/table1.md").read_text("utf-8")


@pytest.mark.parametrize("lost", ["data/replies", ".cotscope"])
def test_either_half_of_the_store_suffices(serve, folder, lost):
    server = serve(erratic)
    study = folder(server.url, conditions=["ssq-2"], lengths=[40])
    before = study.outcomes()
    shutil.rmtree(study.root / lost)
    assert study.outcomes() == before
    assert len(server.requests) == 20


def test_a_damaged_record_file_is_set_aside_and_the_rest_is_used(serve, folder, capsys):
    server = serve()
    study = folder(server.url, items=4).generate()
    part = only(study.root, "data/replies/m/*.parquet")
    study.experiment["items"] = 10
    study.generate()
    shutil.rmtree(study.root / ".cotscope")
    damaged = flip(part, 40)
    assert len(study.outcomes()) == 10
    assert len(server.requests) == 10 + 4
    assert f"{part.name} is damaged" in capsys.readouterr().err
    assert only(study.root, f".cotscope/damaged/**/*{part.name}").read_bytes() == damaged


def test_a_damaged_journal_entry_costs_that_reply_alone(serve, folder, capsys):
    server = serve()
    study = folder(server.url).generate()
    shutil.rmtree(study.root / "data/replies")
    journal = only(study.root, ".cotscope/journal/m/*.gz")
    damaged = flip(journal, 50)
    assert {row[3] for row in study.outcomes()} == {"correct"}
    assert len(server.requests) == 11
    assert journal.name in capsys.readouterr().err
    assert only(study.root, f".cotscope/damaged/**/*{journal.name}").read_bytes() == damaged


def written(folder, *keys):
    writer = Journal(folder)
    for key in keys:
        writer.put(Reply(key, f"The text of {key}."))
    return only(folder, "*.gz")


def test_an_entry_torn_by_a_kill_at_any_byte_is_no_damage(tmp_path, capsys):
    path = written(tmp_path, "whole", "torn")
    data, first = path.read_bytes(), len(entries.encode(Reply("whole", "The text of whole.")))
    for size in range(first, len(data)):
        path.write_bytes(data[:size])
        reader = Journal(tmp_path, tmp_path / "damaged")
        assert (reader.get("whole").text, reader.get("torn")) == ("The text of whole.", None)
    assert capsys.readouterr().err == ""


def test_damage_to_any_byte_changes_no_reply_and_costs_at_most_one(tmp_path):
    path = written(tmp_path, *"abc")
    for position in range(path.stat().st_size):
        flip(path, position)
        found = [reply for key in "abc" if (reply := Journal(tmp_path).get(key))]
        assert len(found) >= 2
        assert all(reply == Reply(reply.key, f"The text of {reply.key}.") for reply in found)
        flip(path, position)


def test_the_journal_is_compressed_and_any_gzip_reader_opens_it(serve, folder):
    study = folder(serve(lambda body: counting(body, lambda _: False)).url, lengths=[100]).generate()
    packed = only(study.root, ".cotscope/journal/m/*.gz").read_bytes()
    texts = [json.loads(line)["reply"]["text"] for line in gzip.decompress(packed).splitlines()]
    assert sorted(texts) == sorted(pq.read_table(study.root / "data/replies/m")["text"].to_pylist())
    assert len(packed) < sum(map(len, texts)) / 2.5


def test_a_journal_of_format_1_is_no_damage_and_a_damaged_line_costs_one_reply(tmp_path, capsys):
    data = gzip.decompress(only(FIXTURES, "format-1/journal/m/*.gz").read_bytes())
    keys = [json.loads(line)["reply"]["key"] for line in data.splitlines()]
    (path := tmp_path / "old.jsonl").write_bytes(data)
    assert all(map(Journal(tmp_path, tmp_path / "damaged").get, keys))
    assert (capsys.readouterr().err, path.read_bytes()) == ("", data)
    flip(path, data.index(b'"text":') + 10)
    journal = Journal(tmp_path, tmp_path / "damaged")
    assert [key for key in keys if not journal.get(key)] == keys[:1]


def test_fields_that_a_file_lacks_get_their_defaults_and_unknown_ones_are_passed_over(tmp_path):
    fields = {"key": "k", "text": "t", "finish_reason": "stop", "time": 1.0, "from_a_later_release": 7}
    pq.write_table(pa.Table.from_pylist([fields], metadata={"cotscope.format": "1"}), tmp_path / "old.parquet")
    line = json.dumps({"format": 2, "reply": fields}) + "\n"
    (tmp_path / "new.ndjson.gz").write_bytes(gzip.compress(line.encode()))
    assert Record(tmp_path).get("k") == Journal(tmp_path).get("k") == Reply("k", "t", time=1.0)


@pytest.mark.parametrize("where", ["about", "part", "journal"])
def test_a_newer_format_is_refused_and_left_alone(serve, folder, where):
    server = serve()
    study = folder(server.url).generate()
    if where == "about":
        (path := only(study.root, "data/replies/m/*.json")).write_text(json.dumps({"format": 9}))
    elif where == "part":
        path = only(study.root, "data/replies/m/*.parquet")
        pq.write_table(pq.read_table(path).replace_schema_metadata({"cotscope.format": "9"}), path)
    else:
        path = only(study.root, ".cotscope/journal/m/*.gz")
        path.write_bytes(gzip.compress(b'{"format":9,"reply":{}}\n', mtime=0))
    before = path.read_bytes()
    study.experiment["items"] = 11
    with pytest.raises(UserError, match=r"format 9.*Upgrade cotscope"):
        study.generate()
    assert (path.read_bytes(), len(server.requests)) == (before, 10)


def test_a_full_disk_stops_the_sweep_and_it_goes_on_afterwards(serve, folder, monkeypatch):
    room = [3000]

    class Filling(FileIO):
        def write(self, data):
            if not room[0]:
                raise OSError(errno.ENOSPC, "No space left on device")
            room[0] -= (written := super().write(data[: room[0]]))
            return written

    server = serve(delay=0.01)
    study = folder(server.url, run={"concurrency": 4}, items=50)
    with monkeypatch.context() as patch:
        patch.setattr("cotscope.store.journal.FileIO", Filling)
        with pytest.raises(UserError, match="Make room and run again"):
            study.generate()
    assert {row[3] for row in study.outcomes()} == {"correct"}
    assert len(server.requests) <= 50 + 4


def test_two_runs_at_once_buy_each_reply_once(serve, folder):
    server = serve(delay=0.05)
    study = folder(server.url, run={"concurrency": 4}, items=40)
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(generate, load_study(study.root), "m", None) for _ in "ab"]
    assert [run.result() for run in runs] == [None, None]
    assert len(server.requests) == pq.read_table(study.root / "data/replies/m").num_rows == 40
