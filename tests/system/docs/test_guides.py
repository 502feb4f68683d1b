"""Runs the tutorial and each recipe from top to bottom, and checks the documented results."""

import asyncio
import json
import re

import pytest
import yaml
from babel.messages.pofile import read_po
from genai_prices.data_snapshot import get_snapshot

from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.editing import create_paragraph_responder
from tests.support.guides import GUIDE_PATHS, GuideRunner
from tests.support.processes import find_free_port
from tests.support.scripted_model import build_error_response
from tests.support.word import build_plain_docx, render_redline

GUIDE_PATHS_BY_NAME = {path.stem: path for path in GUIDE_PATHS}
CORRECTIONS = {"teh": "the", "tomorow": "tomorrow", "Hey,": "Hello,"}
GERMAN_TRANSLATIONS = {
    "Welcome back, {name}!": "Willkommen zurück, {name}!",
    "Your cart is empty.": "Ihr Warenkorb ist leer.",
    "Pay for your order.": "Bezahlen Sie Ihre Bestellung.",
    "Delete the file %(name)s?": "Die Datei %(name)s löschen?",
}


def build_reply(call):
    if call.kind != "edit":
        return None
    if "German" in call.instruction:
        return create_paragraph_responder(GERMAN_TRANSLATIONS)(call.passage)
    pattern = "teh|tomorow" if "grammar" in call.instruction else "Hey,"
    return re.sub(pattern, lambda match: CORRECTIONS[match[0]], call.passage)


@pytest.fixture
async def open_guide(tmp_path, model, request):
    """Return a `GuideRunner` for a guide's name. The test must consume all of its blocks."""
    model.script, guides = build_reply, []

    def create_runner(name, replacements=None, directory=tmp_path, **environment):
        guides.append(GuideRunner(GUIDE_PATHS_BY_NAME[name], directory, replacements, environment))
        return guides[-1]

    failure_count = request.session.testsfailed
    yield create_runner
    for guide in guides:
        await guide.close()
        assert not guide.remaining_blocks or request.session.testsfailed > failure_count


def test_every_guide_has_a_test():
    for guide_name in GUIDE_PATHS_BY_NAME:
        test_prefix = f"test_{guide_name.replace('-', '_')}_guide_"
        assert any(name.startswith(test_prefix) for name in globals()), guide_name


async def test_tutorial_guide_produces_its_documented_output(open_guide, model, tmp_path):
    directory = tmp_path / "redraft-tutorial"
    (directory / ".venv/bin").mkdir(parents=True)
    (directory / ".venv/bin/activate").touch()  # The tests' own environment is on the PATH.
    replacements = {
        "6390": find_free_port(),
        "8001": find_free_port(),
        "http://localhost:11434/v1": model.url,
    }
    guide = open_guide("tutorial", replacements, directory, HOME=tmp_path)
    guide.shell_preamble = guide.pop_commands("export REDIS_URL")

    await guide.start_block("redis-server", ready_output="Ready to accept connections")
    assert model.url in (directory / ".env").read_text()
    assert re.search(r"(?m)^ok +your-model, edit", await guide.run_block("redraft doctor"))
    model.calls.clear()

    await guide.start_block("uvicorn", ready_output="Uvicorn running on")
    guide.assert_documented_output(await guide.run_block("curl"))
    assert re.match(r"note-1 +waiting", await guide.run_block("redraft jobs"))

    observer = await guide.start_block("follow.py", ready_output="following note-1")
    worker = await guide.start_block("redraft worker", ready_output="job.finished")
    guide.assert_documented_output(await observer.wait_for_exit())
    assert "revision 1: Hey, the new printer" in observer.output
    assert "revision 2: Hello, the new printer" in observer.output
    worker.send_sigint()
    await worker.wait_for_exit()

    workers = [await guide.start_block("--plugin", ready_output="worker.started") for _ in range(2)]
    assert len(re.findall(r"(?m)^worker ", await guide.run_block("redraft status"))) == 2

    observer = await guide.start_block("send_slow.py", ready_output="revision 1")
    busy_worker = await wait_for_first_output(workers, "This worker has the job.")
    busy_worker.send_sigint()
    await busy_worker.wait_for_output("worker.draining")
    busy_worker.send_sigint()
    assert "job.handed_back" in await busy_worker.wait_for_exit()
    workers.remove(busy_worker)
    await workers[0].wait_for_output("This worker has the job.")
    await guide.run_block("touch go")
    guide.assert_documented_output(await observer.wait_for_exit())
    assert "revision 3: Hello, the meeting" in observer.output
    assert "done after 2 model calls" in observer.output
    assert len(model.calls) == 4


async def wait_for_first_output(shells, text):
    """Return the first of `shells` that prints `text`."""
    shells_by_task = {asyncio.create_task(shell.wait_for_output(text)): shell for shell in shells}
    (done_task,), pending_tasks = await asyncio.wait(
        shells_by_task, return_when=asyncio.FIRST_COMPLETED
    )
    for task in pending_tasks:
        task.cancel()
    await asyncio.wait(pending_tasks)
    done_task.result()
    return shells_by_task[done_task]


async def test_many_customers_guide_runs_a_job_in_a_capped_group(
    open_guide, environment_variables, client
):
    priced_environment = environment_variables | {"REDRAFT_MODEL": DEFAULT_OPENAI_MODEL}
    guide = open_guide("many-customers", {"8001": find_free_port()}, **priced_environment)
    await guide.start_block("redraft worker", ready_output="worker.started")
    service = await guide.start_block("uvicorn", ready_output="Uvicorn running on")

    job_id = json.loads(await guide.run_block("curl"))["job_id"]

    await service.wait_for_output("done We ship the order today.")
    request = await client.job(job_id).request()
    assert re.fullmatch(r"acme:\d{4}-\d\d", request["group"])
    assert f"{job_id} {request['group']} done" in service.output
    counts = await client.group(request["group"]).counts()
    assert (request["deadline"], counts.cost_cap, counts.cost > 0) == (60, 20, True)


async def test_catalogue_overnight_guide_retries_and_exports_its_group(
    open_guide, environment_variables, start_worker, client, model, tmp_path
):
    await start_worker(REDRAFT_MODEL=DEFAULT_OPENAI_MODEL)
    guide = open_guide("catalogue-overnight", **environment_variables)

    assert re.search(r"2 calls.*\$", await guide.run_block("--dry-run"))
    assert not model.calls

    model.script = lambda call: (
        build_error_response(400) if "mug" in call.passage else build_reply(call)
    )
    await guide.run_block("group cap")
    assert "1 done, 1 failed" in await guide.run_block("--follow", expected_exit_code=2)
    model.script = build_reply
    assert "2 done, 0 failed" in await guide.run_block("group retry")
    await guide.run_block("group export")

    results = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    assert sorted((result["metadata"]["sku"], result["text"]) for result in results) == [
        ("A-7", "Fill the bottle with up to 750 ml."),
        ("B-2", "Wash the mug by hand."),
    ]
    assert (await client.group("night-1").counts()).cost_cap == 20


BRANCH_SETUP_SCRIPT = """
export GIT_CONFIG_GLOBAL=/dev/null
commit() { git add docs && git -c user.name=test -c user.email=test@example.com commit -qm text; }
git init -q && mkdir docs
printf 'Here is teh old part.\\n' > docs/guide.md && commit
git update-ref refs/remotes/origin/main HEAD
printf '\\nHere is teh new part.\\n' >> docs/guide.md && commit
"""


async def test_pull_requests_guide_edits_only_changed_paragraphs(
    open_guide, environment_variables, tmp_path
):
    guide = open_guide("pull-requests", GITHUB_BASE_REF="main", **environment_variables)
    await (await guide.start_shell(BRANCH_SETUP_SCRIPT)).wait_for_exit()

    await guide.run_block("--in-place")
    edited_text = (tmp_path / "docs/guide.md").read_text()
    assert edited_text == "Here is teh old part.\n\nHere is the new part.\n"

    guide.save_files()
    workflow = yaml.safe_load((tmp_path / ".github/workflows/proofread.yml").read_text())
    step = workflow["jobs"]["proofread"]["steps"][-1]["run"]
    await (
        await guide.start_shell(f"git restore docs; reviewdog() {{ cat > posted; }}; {step}")
    ).wait_for_exit()
    diagnostic = json.loads((tmp_path / "posted").read_text())
    assert diagnostic["location"]["path"] == "docs/guide.md"
    assert [suggestion["text"] for suggestion in diagnostic["suggestions"]] == [
        "Here is the new part."
    ]


async def test_translating_an_app_guide_translates_only_new_strings(
    open_guide, environment_variables, model, tmp_path
):
    guide = open_guide("translating-an-app", **environment_variables)
    german_path = tmp_path / "locales/de.json"
    await guide.run_block("en.json")
    assert (tmp_path / "locales/.de.json.redraft").exists()

    german_path.write_text(german_path.read_text().replace("Warenkorb", "Einkaufswagen"))
    model.calls.clear()
    await guide.run_block("en.json")
    assert [call.passage for call in model.calls] == ["Pay for your order."]
    assert json.loads(german_path.read_text()) == {
        "greeting": "Willkommen zurück, {name}!",
        "cart": {"empty": "Ihr Einkaufswagen ist leer.", "pay": "Bezahlen Sie Ihre Bestellung."},
    }

    await guide.run_block("messages.pot")
    with (tmp_path / "locales/de/LC_MESSAGES/messages.po").open("rb") as file:
        assert read_po(file)["Delete the file %(name)s?"].string == "Die Datei %(name)s löschen?"


async def test_word_file_guide_writes_tracked_changes(
    open_guide, environment_variables, worker, model, tmp_path
):
    (tmp_path / "report.docx").write_bytes(build_plain_docx("Please read teh report."))
    guide = open_guide("word-file", **environment_variables)

    await guide.run_block("proofread")
    assert await guide.run_block("proofread_word.py") == ""

    redlines = {
        path.stem: render_redline(path.read_bytes()) for path in tmp_path.glob("report-*.docx")
    }
    assert redlines == {
        "report-proofread": ["Please read [-teh-][+the+] report."],
        "report-british": ["Please read [-teh-][+the+] report."],
    }
    assert model.calls[-1].guide == "Use British spelling."


async def test_testing_your_service_guide_has_passing_tests(open_guide):
    assert "2 passed" in await open_guide("testing-your-service").run_block("pytest")


async def test_providers_guide_configures_two_models_with_separate_keys(
    open_guide, redis_server, model, second_model, tmp_path
):
    second_model.script = build_reply
    replacements = {
        "https://api.groq.com/openai/v1": model.url,
        "http://localhost:11434/v1": second_model.url,
    }
    guide = open_guide("providers", replacements, REDIS_URL=redis_server.url)
    guide.save_files()
    assert model.url in (tmp_path / ".env").read_text()
    assert second_model.url in (tmp_path / "redraft.toml").read_text()

    report = await guide.run_block("redraft doctor")

    assert re.findall(r"(?m)^ok +(\S+), edit", report) == ["openai/gpt-oss-120b", "local"]
    assert model.calls[0].headers["Authorization"] == "Bearer your-key"
    assert "your-key" not in str(second_model.calls[0].headers)


def test_price_table_has_each_documented_provider_and_model():
    rows = re.findall(
        r"(?m)^\|.*?`(https://.+?)`.*?\| (?:`(.+?)`)?", GUIDE_PATHS_BY_NAME["providers"].read_text()
    )
    prices = get_snapshot()

    assert len(rows) == 7
    for url, name in rows:
        provider = prices.find_provider(None, None, url)
        assert not name or provider.find_model(name), name
