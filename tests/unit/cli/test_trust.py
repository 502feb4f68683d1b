"""The URLs from an untrusted `.env` that may receive a key from the environment."""

import pytest

from redraft import SetupError
from redraft.cli.trust import load_model_settings
from redraft.config.settings import DEFAULT_OPENAI_URL

SECRET = "made-up-secret"


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        (DEFAULT_OPENAI_URL, True),
        ("https://eu.api.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@llm.example/v1", False),
    ],
)
def test_only_the_default_address_may_receive_an_environment_key(
    monkeypatch, tmp_path, url, is_allowed
):
    # `load_model_settings` opens no connection to `url`.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"OPENAI_API_KEY": SECRET})
    (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={url}\nREDRAFT_MODEL=m\n")
    (tmp_path / "redraft.toml").write_text('pipelines.p.steps = ["proofread"]')

    if is_allowed:
        assert load_model_settings().configured_models["m"].api_key == SECRET
    else:
        with pytest.raises(SetupError, match="REDRAFT_TRUST_DIRECTORY"):
            load_model_settings()
