import json
from random import Random

import pytest
from aiohttp import web

from cotscope import UserError
from cotscope.models.batch import files as batch_files
from cotscope.models.batch.api import BatchApi
from cotscope.sweep.batch.rounds import export_round, import_results, run_batches
from tests.support.server import completion, error
from tests.support.solvers import erratic, problem

DESIGN = {"conditions": ["cot", "ssq-3"], "items": 12, "lengths": [40], "report": "sui"}


def answered(request):
    return {
        "custom_id": request["custom_id"],
        "response": {"status_code": 200, "body": completion(erratic(request["body"]))},
    }


def as_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


class Batches:
    """OpenAI's Batch API. Its first batch fails wholly, its second expires half done, and later ones fail in part."""

    def __init__(self):
        self.files, self.batches, self.paid, self.rng = {}, {}, [], Random(0)
        self.lose_next_answer = False
        self.routes = [
            web.post("/v1/files", self.upload),
            web.get("/v1/files/{id}/content", self.download),
            web.post("/v1/batches", self.create),
            web.get("/v1/batches", self.listing),
            web.get("/v1/batches/{id}", self.status),
        ]

    def keep(self, text):
        self.files[name := f"file-{len(self.files)}"] = text
        return name

    async def upload(self, request):
        return web.json_response({"id": self.keep((await request.post())["file"].file.read().decode())})

    async def download(self, request):
        return web.Response(text=self.files[request.match_info["id"]])

    async def listing(self, request):
        return web.json_response({"data": list(self.batches.values()), "has_more": False})

    async def create(self, request):
        file, number = (await request.json())["input_file_id"], len(self.batches)
        requests = [json.loads(line) for line in self.files[file].splitlines()]
        self.rng.shuffle(requests)
        cut = [0, len(requests) // 2, len(requests) - len(requests) // 5][min(number, 2)]
        self.paid += [one["custom_id"] for one in requests[:cut]]
        expired = {"response": None, "error": {"code": "batch_expired", "message": "Not run in time."}}
        failure = (
            expired if number == 1 else {"response": {"status_code": 500, "body": {"error": {"message": "Oops."}}}}
        )
        name = f"batch-{number}"
        self.batches[name] = {
            "id": name,
            "input_file_id": file,
            "status": "in_progress",
            "ending": "expired" if number == 1 else "completed",
            "output_file_id": self.keep(as_lines(map(answered, requests[:cut]))) if cut else None,
            "error_file_id": self.keep(as_lines({"custom_id": one["custom_id"]} | failure for one in requests[cut:])),
        }
        lost, self.lose_next_answer = self.lose_next_answer, False
        return error(502) if lost else web.json_response(self.batches[name])

    async def status(self, request):
        batch = self.batches[request.match_info["id"]]
        response = web.json_response(batch)
        batch["status"] = batch["ending"]
        return response


@pytest.mark.lengthy
def test_a_batch_sweep_ends_in_the_tables_of_a_live_one(serve, folder):
    live, api = serve(erratic), Batches()
    expected = folder(live.url, name="live", **DESIGN).report().tables()
    server = serve(routes=api.routes)
    study = folder(server.url, **DESIGN)
    api.lose_next_answer = True
    while not run_batches(study.load(), "m", poll=0.01, wait=False):
        with pytest.raises(UserError, match="submitted but not collected"):
            study.generate()
    assert study.report().tables() == expected
    assert len(api.paid) == len(set(api.paid)) == len(live.requests)
    assert not server.requests


@pytest.mark.lengthy
def test_a_kill_just_after_submitting_does_not_submit_twice(serve, folder, monkeypatch):
    api, create = Batches(), BatchApi.create
    study = folder(serve(routes=api.routes).url)

    def killed(self, file):
        create(self, file)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BatchApi, "create", killed)
        run_batches(study.load(), "m", poll=0.01)
    assert not run_batches(study.load(), "m", poll=0.01, wait=False)
    assert len(api.batches) == 1
    assert "Nothing is missing" in study.sh("cotscope", "batch", "run", "m", "--poll", "0.01")
    assert len(api.paid) == 10


def test_the_budget_holds_for_batches(serve, folder):
    api = Batches()
    with pytest.raises(UserError, match="max_calls"):
        run_batches(folder(serve(routes=api.routes).url, run={"max_calls": 7}).load(), "m", poll=0.01)
    assert len(api.paid) == 7


def test_a_round_can_be_kept_small(serve, folder):
    api = Batches()
    assert run_batches(folder(serve(routes=api.routes).url).load(), "m", poll=0.01, round_size=4)
    assert max(len(api.files[batch["input_file_id"]].splitlines()) for batch in api.batches.values()) == 4


def test_batch_files_take_a_round_for_each_link(serve, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(batch_files, "MAX_REQUESTS", 10)
    study, sizes = folder(**DESIGN), []
    while paths := export_round(study.load(), "m", tmp_path / "rounds").paths:
        sizes.append([len(path.read_text().splitlines()) for path in paths])
        for path in paths:
            path.write_text(as_lines(answered(json.loads(line)) for line in reversed(path.read_text().splitlines())))
        import_results(study.load(), "m", paths + paths)
    assert sizes == [[10, 10, 4], [10, 2], [10, 2]]
    assert study.outcomes() == folder(serve(erratic).url, name="live", **DESIGN).outcomes()


@pytest.mark.lengthy
def test_good_lines_are_stored_before_a_bad_one_is_named(folder, tmp_path):
    study, results = folder(items=2), tmp_path / "results.jsonl"
    exported = study.sh("cotscope", "batch", "export", "m", tmp_path).splitlines()
    (path,) = (tmp_path / line for line in exported if line.endswith(".jsonl"))
    first, second = map(json.loads, path.read_text().splitlines())
    overflow = {"response": {"status_code": 400}, "error": {"error": {"message": "The maximum context length is 9."}}}
    results.write_text("oops\n" + as_lines([answered(first), {"custom_id": second["custom_id"]} | overflow]))
    assert "line 1 is not a batch result" in study.sh("cotscope", "batch", "import", "m", results, fails=True)
    assert study.outcomes()[1][3] == "too_long"
    results.write_text(as_lines([answered(first | {"custom_id": "strange"})]))
    with pytest.raises(UserError, match="was not exported for m"):
        import_results(study.load(), "m", [results])


class Sound(Batches):
    """A Batch API whose batches complete. `answer` gives each request's line."""

    def __init__(self, answer=answered, state="completed"):
        super().__init__()
        self.answer, self.state = answer, state

    async def create(self, request):
        file, name = (await request.json())["input_file_id"], f"batch-{len(self.batches)}"
        requests = [json.loads(line) for line in self.files[file].splitlines()]
        self.paid += [one["custom_id"] for one in requests]
        output = self.keep(as_lines(map(self.answer, requests)))
        self.batches[name] = {"id": name, "input_file_id": file, "output_file_id": output}
        self.batches[name] |= {"status": "VALIDATING", "ending": self.state}
        return web.json_response(self.batches[name])


class Pending(Sound):
    refusals = 3

    async def create(self, request):
        self.refusals -= 1
        refusal = error(400, "The input file is in 'pending' state. Only files with status 'Processed' are accepted.")
        return refusal if self.refusals >= 0 else await super().create(request)


class Expiring(Sound):
    async def download(self, request):
        return error(404, "No such File object.") if len(self.batches) == 1 else await super().download(request)


@pytest.mark.parametrize(("api", "batches"), [(Pending(), 1), (Expiring(), 2), (Sound(state="COMPLETED"), 1)])
def test_a_pending_file_an_expired_one_and_states_in_upper_case(serve, folder, api, batches, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    study = folder(serve(routes=api.routes).url)
    assert run_batches(study.load(), "m", poll=0.01)
    assert (len(api.batches), len(api.files), len(api.paid)) == (batches, 2 * batches, 10 * batches)


def test_a_batch_api_with_another_purpose_is_called_unsupported(serve, folder):
    async def upload(request):
        return error(400, "Invalid purpose: must be one of fine-tune, batch-api.")

    with pytest.raises(UserError, match="not supported"):
        run_batches(folder(serve(routes=[web.post("/v1/files", upload)]).url).load(), "m", poll=0.01)


def replying(body):
    return lambda request: {"custom_id": request["custom_id"], "response": {"status_code": 200, "body": body}}


@pytest.mark.parametrize("api", [Sound(replying(completion("", "abort"))), Expiring()])
def test_what_a_batch_may_have_billed_counts_in_the_whole_study(serve, folder, api):
    study = folder(serve(routes=api.routes).url, run={"max_total_calls": 15})
    for _ in range(2):
        with pytest.raises(UserError, match="max_total_calls after 15 calls"):
            while not run_batches(study.load(), "m", poll=0.01, wait=False):
                pass
    assert len(api.paid) == 15


def test_a_batchs_first_round_shows_what_a_call_costs(serve, folder):
    usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 350}
    api = Sound(replying(completion("{Result: 1}") | {"usage": usage}))
    priced = {"price": {"input": 0, "output": 1000}, "max_tokens": 50}
    with pytest.raises(UserError, match="max_cost"):
        run_batches(folder(serve(routes=api.routes).url, priced, {"max_cost": 3}, items=50).load(), "m", poll=0.01)
    assert 2.3 < 0.3 * len(api.paid) <= 3


@pytest.mark.parametrize("status", [400, 500])
def test_a_request_that_fails_in_every_batch_is_named_or_skipped(serve, folder, status, monkeypatch):
    def answer(request):
        failure = {"custom_id": request["custom_id"], "response": {"status_code": status, "body": {"error": "Odd."}}}
        return failure if problem(request["body"])[2] == hopeless else answered(request)

    study = folder(serve(routes=Sound(answer).routes).url, lengths=[40])
    loaded = study.load()
    hopeless = next(loaded.problems(loaded.shards("m")[0])).item.input
    with pytest.raises(UserError, match=r"count-L40-s0-0 under cot.*run\.skip_failing"):
        while not run_batches(study.load(), "m", poll=0.01, wait=False):
            pass
    study.params["run"]["skip_failing"] = True
    assert run_batches(study.load(), "m", poll=0.01)
    monkeypatch.setenv("COTSCOPE_OFFLINE", "1")
    assert len(study.outcomes()) == 9
