"""Loading redraft.toml, and the error messages for an invalid file."""

import pytest

from redraft import SetupError
from redraft.config.settings import DEFAULT_OPENAI_MODEL, WorkerSettings

DEFAULT_VARIABLES = {"OPENAI_BASE_URL": "http://localhost/v1", "OPENAI_API_KEY": "usual"}


@pytest.fixture
def load_models(monkeypatch, tmp_path):
    """Write `content` to redraft.toml, set `variables`, and return the configured models."""

    def load_from_file(content, **variables):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("os.environ", variables or DEFAULT_VARIABLES)
        content_bytes = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "redraft.toml").write_bytes(content_bytes)
        return WorkerSettings().configured_models

    return load_from_file


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ('[models.a]\nfalback = "b"', "models.a.falback: unknown key; did you mean fallback?"),
        ('[model.a]\nmodel = "b"', "model: unknown key; did you mean models?"),
        ('[models.a]\nfallback = "b"', "models.a.fallback: 'b' must name another model"),
        ('[models.a]\nescalate = "a"', "models.a.escalate: 'a' must name another model"),
        ('[models.a]\nreplies = "some"', "models.a.replies: "),
        ('[models.a]\nrpm = "9"', "models.a.rpm: "),
        ("[models.a]\nprice = { input = 1 }", "models.a.price.output: "),
        ("[models.a]\nprice = { input = -1, output = 1 }", "models.a.price.input: "),
        ("[models.a]\nprice = { input = 1, output = 1e300 }", "models.a.price.output: "),
        ("[models.a]\nprice = 3", "models.a.price: must be a table"),
        ('[models.a]\nbase_url = "localhost:1"', "models.a.base_url: must be a URL"),
        ('[models.a]\napi_key_env = "ABSENT"', "models.a.api_key_env: ABSENT is not set"),
        ('[models.a]\nbase_url = "https://api.openai.com/v1"', "models.a.api_key_env: OpenAI"),
        ("[models.a]\nextra = { max_tokens = 5 }", "models.a.extra: must not contain 'max_tokens'"),
        ("[models.a]\nmodel = unquoted", "models.a.model: not valid TOML"),
        ("[models.gpt-4.1]\nrpm = 1", 'must be quoted: [models."gpt-4.1"]'),
    ],
)
def test_invalid_file_raises_one_line_error_that_names_the_key(
    load_models, content, expected_message
):
    with pytest.raises(SetupError) as raised:
        load_models(content)

    assert expected_message in str(raised.value)
    assert str(raised.value).startswith("redraft.toml: ")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "line", ['api_key_env = "sk-secret"', 'api_key = "sk-secret"', "api_key_env = sk-secret"]
)
def test_error_does_not_contain_an_api_key_from_the_file(load_models, line):
    with pytest.raises(SetupError, match=r"models\.a\.api_key") as raised:
        load_models(f"[models.a]\n{line}")

    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_encoding_and_line_endings_do_not_affect_values(load_models, encoding, line_ending):
    content = '# Für alle\n[models.a]\nmodel = "größer"\n'.replace("\n", line_ending)

    assert load_models(content.encode(encoding))["a"].model == "größer"


def test_default_model_comes_from_environment_or_else_first_table(load_models):
    content = '[models.a]\nbase_url = "http://localhost/v1"\n[models.b]\nbase_url = "http://b/v1"'

    assert list(load_models(content)) == ["a", "b"]
    assert list(load_models(content, REDRAFT_MODEL="b")) == ["b", "a"]
    assert list(load_models(content, OPENAI_API_KEY="key")) == [DEFAULT_OPENAI_MODEL, "a", "b"]


def test_explicit_config_path_must_exist(load_models):
    with pytest.raises(SetupError, match=r"cannot read absent\.toml"):
        load_models("", REDRAFT_CONFIG="absent.toml")


def test_api_key_is_read_from_env_file(load_models, tmp_path):
    (tmp_path / ".env").write_text("A_KEY=ours\n")

    assert load_models('[models.a]\napi_key_env = "A_KEY"')["a"].api_key == "ours"
