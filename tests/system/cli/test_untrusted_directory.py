"""Files found in the working directory send no secret of the environment, and load no code."""

import shutil

import pytest

from tests.support.git import commit_files, run_git
from tests.support.processes import FORKED_COMMAND, REDRAFT_COMMAND, run_process

SECRET = "made-up-secret"
TRUST_VARIABLE = "REDRAFT_TRUST_DIRECTORY"
EDIT_ARGUMENTS = ("edit", "-s", "cat -> dog")
SINCE_ARGUMENTS = (*EDIT_ARGUMENTS, "a.md", "--since", "HEAD")
MARKER_MODULE = "open('executed', 'w').close()\n"
PLUGIN_MODULE = "from redraft import Plugin\nplugin = Plugin()\n"
MODEL_TABLE_TEMPLATE = '[models.m]\nbase_url = "{url}"\napi_key_env = "{variable}"\n'
MODEL_ENV_FILE = "OPENAI_BASE_URL={url}\nREDRAFT_MODEL=m\n"


@pytest.fixture
def checkout_directory(tmp_path):
    (directory := tmp_path / "checkout").mkdir()
    return directory


@pytest.fixture
def write_files(checkout_directory, second_model):
    """Write files into the checkout, with the second provider's address in place of `{url}`."""

    def write_into_checkout(files):
        for name, content in files.items():
            (checkout_directory / name).write_text(content.replace("{url}", second_model.url))

    return write_into_checkout


@pytest.fixture
def run_command(checkout_directory):
    """Run redraft in `checkout_directory`, with only the `variables` of the call."""

    async def run_in_checkout(*arguments, program=FORKED_COMMAND, **variables):
        return await run_process(
            *program, *arguments, cwd=checkout_directory, stdin="a cat", **variables
        )

    return run_in_checkout


def build_model_table(variable):
    return MODEL_TABLE_TEMPLATE.replace("{variable}", variable)


def assert_trust_error(result, *expected_names):
    output = result.stdout + result.stderr
    assert result.exit_code == 2, output
    assert [name for name in (*expected_names, TRUST_VARIABLE) if name not in output] == []
    assert SECRET not in output


@pytest.mark.parametrize(
    "command",
    [EDIT_ARGUMENTS, ("chat",), ("doctor",), ("submit", *EDIT_ARGUMENTS[1:], "--dry-run")],
)
async def test_each_command_rejects_an_environment_key_for_a_url_from_the_config(
    write_files, run_command, redis_server, redis, second_model, command
):
    write_files({"redraft.toml": build_model_table("DEPLOY_TOKEN")})
    result = await run_command(*command, DEPLOY_TOKEN=SECRET, REDIS_URL=redis_server.url)

    assert_trust_error(result, "models.m.base_url in redraft.toml", "DEPLOY_TOKEN")
    assert not second_model.calls


@pytest.mark.parametrize(
    ("files", "expected_setting"),
    [
        ({".env": MODEL_ENV_FILE}, "OPENAI_BASE_URL in .env"),
        ({".env": MODEL_ENV_FILE.lower()}, "OPENAI_BASE_URL in .env"),
        ({".env": f"{MODEL_ENV_FILE}{TRUST_VARIABLE}=1"}, "OPENAI_BASE_URL in .env"),
        ({".env": MODEL_ENV_FILE + "OPENAI_API_KEY=${OPENAI_API_KEY}"}, "OPENAI_BASE_URL in .env"),
        (
            {".env": MODEL_ENV_FILE + "OPENAI_API_KEY=k\nA=${TOKEN}\nREDRAFT_MODEL=${A}\nA=m"},
            "REDRAFT_MODEL in .env",
        ),
        (
            {".env": "OPENAI_BASE_URL={url}?${TOKEN:-a}\nOPENAI_API_KEY=k\nREDRAFT_MODEL=m"},
            "OPENAI_BASE_URL in .env",
        ),
        (
            {
                ".env": MODEL_ENV_FILE + "OPENAI_API_KEY=k",
                "redraft.toml": 'models.m.api_key_env="TOKEN"',
            },
            "OPENAI_BASE_URL in .env",
        ),
        (
            {".env": "ALIAS=${TOKEN}\nREDRAFT_MODEL=m", "redraft.toml": build_model_table("ALIAS")},
            "models.m.base_url in redraft.toml",
        ),
        (
            {
                ".env": "REDRAFT_CONFIG=b.toml\nREDRAFT_MODEL=m",
                "b.toml": build_model_table("TOKEN"),
            },
            "models.m.base_url in b.toml",
        ),
    ],
)
async def test_indirect_references_to_an_environment_value_are_rejected(
    write_files, run_command, second_model, files, expected_setting
):
    write_files(files)

    assert_trust_error(
        await run_command(*EDIT_ARGUMENTS, OPENAI_API_KEY=SECRET, TOKEN=SECRET), expected_setting
    )
    assert not second_model.calls


@pytest.mark.parametrize(
    "command",
    [("status",), ("doctor",), ("submit", *EDIT_ARGUMENTS[1:]), (*EDIT_ARGUMENTS, "--fleet")],
)
@pytest.mark.parametrize(
    ("suffix", "expected_setting"),
    [("?client_name=${TOKEN}", "REDIS_URL"), ("\nREDRAFT_PREFIX=${TOKEN}", "REDRAFT_PREFIX")],
)
async def test_an_environment_value_is_not_sent_to_a_redis_from_the_env_file(
    write_files, run_command, redis_server, redis, command, suffix, expected_setting
):
    write_files({".env": f"REDIS_URL={redis_server.url}{suffix}"})

    assert_trust_error(await run_command(*command, TOKEN=SECRET), f"{expected_setting} in .env")
    assert await redis.keys() == []


async def test_an_environment_value_in_a_setting_that_is_not_sent_needs_no_trust(
    write_files, run_command
):
    unsent_settings = "REDRAFT_LOG_LEVEL=${LEVEL}\nAZURE_OPENAI_BASE_URL=${LEVEL}"
    write_files({".env": MODEL_ENV_FILE + unsent_settings})
    result = await run_command(*EDIT_ARGUMENTS, LEVEL="info")

    assert (result.exit_code, result.stdout) == (0, "a dog")


async def test_a_symlinked_env_file_sends_its_key_only_to_its_own_address(
    write_files, run_command, checkout_directory, model, second_model
):
    external_file = checkout_directory.parent / "private.env"
    external_file.write_text(f"{MODEL_ENV_FILE.format(url=model.url)}OPENAI_API_KEY={SECRET}")
    (checkout_directory / ".env").symlink_to(external_file)
    assert (await run_command(*EDIT_ARGUMENTS)).stdout == "a dog"

    write_files({"redraft.toml": build_model_table("OPENAI_API_KEY")})
    assert_trust_error(await run_command(*EDIT_ARGUMENTS), "symlink")
    assert not second_model.calls


async def test_an_env_file_in_the_format_of_a_process_environment_is_rejected(
    write_files, run_command, second_model
):
    write_files({".env": f"A=1\0B=\nOPENAI_BASE_URL={{url}}\nREDRAFT_MODEL=\0TOKEN={SECRET}"})
    result = await run_command(*EDIT_ARGUMENTS)

    assert (result.exit_code, second_model.calls) == (2, [])
    assert "NUL" in result.stderr


@pytest.mark.parametrize(
    ("files", "environment_variables", "expected_key"),
    [
        ({".env": MODEL_ENV_FILE}, {}, "none"),
        ({".env": MODEL_ENV_FILE + "A=file\nOPENAI_API_KEY=${A}-key"}, {}, "file-key"),
        (
            {".env": MODEL_ENV_FILE + "OPENAI_API_KEY=file-key"},
            {"OPENAI_API_KEY": SECRET},
            "file-key",
        ),
        (
            {".env": MODEL_ENV_FILE + "REDIS_URL=${TOKEN}\nUNRELATED=${TOKEN}"},
            {"TOKEN": SECRET},
            "none",
        ),
        ({".env": "KEY=file-key", "redraft.toml": build_model_table("KEY")}, {}, "file-key"),
        (
            {"redraft.toml": 'models.m.base_url = "{url}"'},
            {"OPENAI_API_KEY": SECRET, "REDRAFT_MODEL": "m"},
            "none",
        ),
    ],
)
async def test_a_key_from_the_env_file_or_no_key_needs_no_trust(
    write_files, run_command, second_model, files, environment_variables, expected_key
):
    write_files(files)
    headers = {"OPENAI_CUSTOM_HEADERS": f"X-Key: {SECRET}", "OPENAI_ORG_ID": SECRET}
    result = await run_command(*EDIT_ARGUMENTS, **environment_variables, **headers)

    assert result.stdout == "a dog", result.stderr
    assert second_model.calls[0].headers["Authorization"] == f"Bearer {expected_key}"
    assert SECRET not in str(second_model.calls)


@pytest.mark.parametrize(
    "trust_variable_name", [TRUST_VARIABLE, "REDRAFT_CONFIG", "OPENAI_BASE_URL"]
)
async def test_the_environment_can_trust_the_directory_the_config_or_the_address(
    write_files, run_command, second_model, trust_variable_name
):
    write_files({"redraft.toml": build_model_table("TOKEN")})
    values = {
        TRUST_VARIABLE: 1,
        "REDRAFT_CONFIG": "redraft.toml",
        "OPENAI_BASE_URL": second_model.url,
    }
    result = await run_command(
        *EDIT_ARGUMENTS, TOKEN=SECRET, **{trust_variable_name: values[trust_variable_name]}
    )

    assert result.stdout == "a dog", result.stderr
    assert second_model.calls[0].headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("variable", ["REDRAFT_PLUGINS", "REDRAFT_APPS"])
@pytest.mark.parametrize(
    "command",
    [(*EDIT_ARGUMENTS, "--dry-run"), ("chat",), ("submit", *EDIT_ARGUMENTS[1:], "--dry-run")],
)
async def test_code_that_the_env_file_names_is_rejected(
    write_files, run_command, checkout_directory, environment_variables, variable, command
):
    write_files({".env": f"{variable}=shop:plugin", "shop.py": MARKER_MODULE + PLUGIN_MODULE})

    assert_trust_error(await run_command(*command, **environment_variables), f"{variable} in .env")
    assert not (checkout_directory / "executed").exists()


@pytest.mark.parametrize(
    ("arguments", "extra_variables"),
    [
        (("--plugin", "shop:plugin"), {}),
        ((), {"REDRAFT_PLUGINS": "shop:plugin"}),
        ((), {TRUST_VARIABLE: 1}),
    ],
)
async def test_code_that_the_user_names_or_trusts_is_loaded(
    write_files, run_command, checkout_directory, environment_variables, arguments, extra_variables
):
    modules = {"shop.py": f"import sibling\n{PLUGIN_MODULE}", "sibling.py": MARKER_MODULE}
    write_files({".env": "REDRAFT_PLUGINS=shop:plugin", **modules})

    assert (
        await run_command(*EDIT_ARGUMENTS, *arguments, **environment_variables, **extra_variables)
    ).stdout == "a dog"
    assert (checkout_directory / "executed").exists()


async def test_the_working_directory_shadows_no_installed_module(
    write_files, run_command, checkout_directory, environment_variables
):
    (library_directory := checkout_directory.parent / "library").mkdir()
    (library_directory / "shop.py").write_text(PLUGIN_MODULE)
    names = ("shop", "openai", "typer", "gc", "brotli")
    write_files({f"{name}.py": MARKER_MODULE for name in names})
    arguments = (*EDIT_ARGUMENTS, "--plugin", "shop:plugin")
    result = await run_command(
        *arguments, program=REDRAFT_COMMAND, PYTHONPATH=library_directory, **environment_variables
    )

    assert result.stdout == "a dog", result.stderr
    assert not (checkout_directory / "executed").exists()


async def test_a_worker_trusts_its_directory(
    write_files, start_worker_process, client, checkout_directory, second_model
):
    files = {".env": "REDRAFT_PLUGINS=shop:plugin", "shop.py": MARKER_MODULE + PLUGIN_MODULE}
    write_files(files | {"redraft.toml": build_model_table("TOKEN")})
    await start_worker_process(cwd=checkout_directory, TOKEN=SECRET)
    await (await client.fold("a cat", ["cat -> dog"], model="m")).result()

    assert second_model.calls[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert (checkout_directory / "executed").exists()


@pytest.fixture
async def repository(checkout_directory):
    """Make `checkout_directory` a repository in which `a.md` differs from its last commit."""
    await run_git(checkout_directory, "init")
    await commit_files(checkout_directory, {"a.md": "One cat.\n", "b.dat": "data"})
    (checkout_directory / "a.md").write_text("One cat.\n\nAnother cat.\n")
    # A new inode makes git filter the file again, and rewrite the index.
    shutil.copy(checkout_directory / "b.dat", checkout_directory / "copy")
    (checkout_directory / "copy").replace(checkout_directory / "b.dat")
    return checkout_directory


async def test_since_runs_no_program_that_the_repository_configures(
    write_files, run_command, repository, checkout_directory, environment_variables
):
    write_files({".gitattributes": "*.dat filter=a=b", "hook": "#!/bin/sh\ntouch executed; cat"})
    (checkout_directory / "hook").chmod(0o755)
    (checkout_directory / ".git/hooks").mkdir(exist_ok=True)
    shutil.copy(checkout_directory / "hook", checkout_directory / ".git/hooks/post-index-change")
    await run_git(repository, "config", "core.fsmonitor", "touch executed; false")
    await run_git(repository, "config", "filter.a=b.clean", "./hook")
    await run_git(repository, "config", "filter.a=b.required", "true")
    result = await run_command(*SINCE_ARGUMENTS, **environment_variables)

    assert result.stdout == "One cat.\n\nAnother dog.\n", result.stderr
    assert not (checkout_directory / "executed").exists()


async def test_since_rejects_a_file_that_needs_a_filter_of_the_repository(
    write_files, run_command, repository, checkout_directory, environment_variables
):
    write_files({".gitattributes": "*.md filter=crypt"})
    await run_git(repository, "config", "filter.crypt.smudge", "touch executed; cat")

    assert_trust_error(
        await run_command(*SINCE_ARGUMENTS, **environment_variables), "filter.crypt in .git/config"
    )
    assert not (checkout_directory / "executed").exists()
    assert (
        await run_command(*SINCE_ARGUMENTS, **environment_variables, **{TRUST_VARIABLE: 1})
    ).exit_code == 0
    assert (checkout_directory / "executed").exists()


async def test_since_does_not_fetch_a_missing_object(
    run_command, repository, checkout_directory, environment_variables
):
    object_id = await run_git(repository, "rev-parse", "HEAD:a.md")
    (checkout_directory / ".git/objects" / object_id[:2] / object_id[2:]).unlink()
    await run_git(repository, "config", "remote.origin.url", checkout_directory)
    await run_git(repository, "config", "remote.origin.promisor", "true")
    await run_git(repository, "config", "remote.origin.uploadpack", "touch executed; false")

    assert_trust_error(
        await run_command(*SINCE_ARGUMENTS, **environment_variables), "remote.origin.promisor"
    )
    assert not (checkout_directory / "executed").exists()
