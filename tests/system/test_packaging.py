"""Installs the project and the thin client as users and platforms do, and runs each venv."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import aiohttp
import pytest

from tests.support.processes import REPOSITORY_ROOT, build_environment, find_free_port, run_process
from tests.support.tls import assert_client_outputs, run_tls_servers
from tests.support.word import build_docx, build_paragraph, build_text_run, render_redline

pytestmark = pytest.mark.timeout(600)  # With an empty cache, a library has to be compiled.

UV_COMMAND = (sys.executable, "-m", "uv")
SOURCE_DIRECTORY = REPOSITORY_ROOT / "worker/redraft"
TOKEN = "a-token-for-the-platform"
WORD_REDACTION_SCRIPT = """
from pathlib import Path
from redraft import SyncClient

with SyncClient() as client:
    Path("b.docx").write_bytes(client.edit_docx("a.docx", ["redact"]).content)
"""
PRODUCER_SCRIPT = """
import asyncio
from redraft import Client, SyncClient

async def main():
    async with Client() as client:
        job = await client.fold("a cat", ["cat -> dog"])
        print(*[event.type async for event in job.events() if event.seq], (await job.result()).text)

asyncio.run(main())
with SyncClient() as client:
    job = client.fold("a cat", ["cat -> fox"])
    print(*[event.type for event in job.events() if event.seq], job.result().text)
"""


@pytest.fixture(autouse=True)
def clear_python_variables(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could hide a missing file.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


async def run_checked_command(*command, **options):
    """Run `command`, assert that it exits with 0, and return its output."""
    output = await run_process(*command, **options)
    assert output.exit_code == 0, output.stderr
    return output


def read_package_files(package_directory):
    """Return the content of each file in `package_directory` by relative path, except bytecode."""
    paths = (path for path in package_directory.rglob("*") if "__pycache__" not in path.parts)
    return {
        path.relative_to(package_directory): path.read_bytes() for path in paths if path.is_file()
    }


class VirtualEnvironment:
    """A new virtual environment in `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.bin_directory = directory / "bin"
        self.site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}))

    async def install_requirements(self, *requirements, **options):
        await run_checked_command(*UV_COMMAND, "venv", "-p", sys.executable, self.directory)
        await run_checked_command(
            *UV_COMMAND, "pip", "install", "-p", self.directory, *requirements, **options
        )
        self._link_bytecode()
        return self

    @property
    def versions(self):
        return {
            distribution.name: distribution.version
            for distribution in distributions(path=[str(self.site_packages)])
        }

    def _link_bytecode(self):
        """Hard-link the test environment's bytecode, because compiling it would take longest.

        Python ignores bytecode that does not match its source's size and modification time.
        """
        test_site_packages = Path(sysconfig.get_path("purelib"))
        for directory, _, _ in os.walk(self.site_packages):
            cache_path = Path(directory).relative_to(self.site_packages) / "__pycache__"
            with suppress(OSError):
                shutil.copytree(
                    test_site_packages / cache_path,
                    self.site_packages / cache_path,
                    copy_function=os.link,
                )


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted changes are tested too."""
    directory = tmp_path_factory.mktemp("a repository")
    for name in ("worker", "client"):
        shutil.copytree(
            REPOSITORY_ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in (".gitignore", "Procfile", "README.md", "pyproject.toml", "requirements.txt"):
        shutil.copy(REPOSITORY_ROOT / name, directory)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in ("init -q", "add .", "commit -q --no-gpg-sign --no-verify -m test"):
        subprocess.run([*git, *command.split()], cwd=directory, check=True)
    return directory


def read_distribution(site_packages):
    """Return the files of the installed redraft package, and its metadata and entry points."""
    (info_directory,) = site_packages.glob("redraft*.dist-info")
    metadata_paths = [
        path for path in info_directory.iterdir() if path.name in ("METADATA", "entry_points.txt")
    ]
    return read_package_files(site_packages / "redraft"), {
        path.name: path.read_bytes() for path in metadata_paths
    }


async def build_wheel(project, directory):
    await run_checked_command(*UV_COMMAND, "build", "--wheel", project, "-o", directory)
    (wheel,) = directory.glob("*.whl")
    return wheel


async def assert_identical_install(venv, requirement, directory):
    """Assert that `requirement` installs the same bytes as `venv` has, without running it."""
    target_options = ("-p", sys.executable, "--target", directory)
    await run_checked_command(
        *UV_COMMAND, "pip", "install", "--no-deps", *target_options, requirement
    )
    assert read_distribution(directory) == read_distribution(venv.site_packages)


async def test_client_alone_works_on_the_newest_redis_py(
    tmp_path, repository, environment_variables, worker, model
):
    venv = await VirtualEnvironment(tmp_path / "env").install_requirements(
        await build_wheel(repository / "client", tmp_path)
    )
    url = f"git+{repository.as_uri()}#subdirectory=client"
    await assert_identical_install(venv, url, tmp_path / "git")
    python_path = venv.bin_directory / "python"
    producer_output = await run_checked_command(
        python_path, "-W", "error", "-c", PRODUCER_SCRIPT, cwd=tmp_path, **environment_variables
    )

    assert (
        producer_output.stdout
        == "started revision finished a dog\nstarted revision finished a fox\n"
    )
    assert not producer_output.stderr
    assert int(venv.versions["redis"].split(".")[0]) >= 6  # Beyond what arq allows.
    assert not {"arq", "openai", "redraft"} & set(venv.versions)
    assert (venv.site_packages / "redraft/py.typed").exists()
    with run_tls_servers(tmp_path) as tls_servers:
        await assert_client_outputs(tls_servers.expected_outputs_by_url, python_path, cwd=tmp_path)

    # A Word file's redaction is completed in the client, which needs further libraries for it.
    model.script = lambda call: call.passage.replace("Łukasz Price", "[NAME]")
    comments = (
        f'<w:comment w:id="1">{build_paragraph(build_text_run("lukasz-price, Price"))}</w:comment>'
    )
    (tmp_path / "a.docx").write_bytes(
        build_docx(build_paragraph(build_text_run("Ask Łukasz Price today.")), comments=comments)
    )
    await run_checked_command(
        python_path, "-c", WORD_REDACTION_SCRIPT, cwd=tmp_path, **environment_variables
    )
    assert render_redline((tmp_path / "b.docx").read_bytes(), "word/comments.xml") == [
        "[NAME], [NAME]"
    ]


async def test_each_install_method_runs_outside_the_checkout(
    tmp_path, repository, environment_variables, model
):
    """Check all install methods in one test, because xdist processes cannot share a venv."""
    # A buildpack installs in one directory and runs in another, so the first must not be needed.
    build_directory = shutil.copytree(
        repository, tmp_path / "build", ignore=shutil.ignore_patterns(".git")
    )
    venv = await VirtualEnvironment(tmp_path / "env").install_requirements(
        "--no-deps", "-r", "requirements.txt", cwd=build_directory
    )
    app_directory = build_directory.rename(tmp_path / "app")
    # This fails if requirements.txt omits a dependency, because the install used --no-deps.
    await run_checked_command(*UV_COMMAND, "pip", "check", "-p", venv.directory)
    assert "pytest" not in venv.versions
    installed_files = read_package_files(venv.site_packages / "redraft")
    assert installed_files == read_package_files(SOURCE_DIRECTORY)  # Includes static/ and the Lua.
    await assert_identical_install(
        venv, await build_wheel(repository, tmp_path), tmp_path / "wheel"
    )
    await assert_identical_install(venv, f"git+{repository.as_uri()}", tmp_path / "git")

    edit_command = (venv.bin_directory / "redraft", "edit", "-s", "cat -> dog")
    assert (
        await run_checked_command(
            *edit_command, stdin="a cat\n", cwd=tmp_path, **environment_variables
        )
    ).stdout == "a dog\n"
    await assert_procfile_runs_jobs(app_directory, venv, environment_variables, model)


async def assert_procfile_runs_jobs(app_directory, venv, variables, model):
    initial_call_count = len(model.calls)

    async def wait_for_both_workers(_):
        await model.wait_until(lambda: len(model.calls) >= initial_call_count + 2)

    async def run_job(http_session, text):
        request = {"kind": "fold", "text": text, "steps": ["cat -> dog"]}
        job_id = (await (await http_session.post("/v1/jobs", json=request)).json())["job_id"]
        job = await (await http_session.get(f"/v1/jobs/{job_id}?wait=30")).json()
        return job["result"]["text"]

    model.script, port = wait_for_both_workers, find_free_port()
    settings = {
        "PATH": venv.bin_directory,
        "PORT": port,
        "REDRAFT_TOKEN": TOKEN,
        "REDRAFT_CONCURRENCY": 1,
        "REDRAFT_HOST": "0.0.0.0",
    }
    honcho = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "honcho", "start", "-c", "worker=2"),
        cwd=app_directory,
        env=build_environment(**variables | settings),
        stdout=subprocess.PIPE,
    )
    log = ""
    try:
        while log.count('"worker.started"') < 2 or '"web.started"' not in log:
            line = await honcho.stdout.readline()
            assert line, log
            log += line.decode()
        headers = {"Host": "shop.example.com", "Authorization": f"Bearer {TOKEN}"}
        async with aiohttp.ClientSession(
            f"http://127.0.0.1:{port}", headers=headers, raise_for_status=True
        ) as http_session:
            edited_texts = await asyncio.gather(
                run_job(http_session, "a cat"), run_job(http_session, "my cat")
            )
            await http_session.get("/static/main.js")
    finally:
        with suppress(ProcessLookupError):
            honcho.terminate()
        log += (await honcho.communicate())[0].decode()

    assert edited_texts == ["a dog", "my dog"]
    assert json.dumps(f"http://0.0.0.0:{port}") in log
    assert log.count('"worker.stopped"') == 2
    assert "SIGKILL" not in log
