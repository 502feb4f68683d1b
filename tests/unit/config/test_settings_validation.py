"""`WorkerSettings` validates its fields when it is constructed."""

import pytest

from redraft import SetupError
from redraft.config.settings import DEFAULT_OPENAI_MODEL, WorkerSettings


def test_settings_are_validated_on_construction(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {"REDRAFT_MODELS": "other"})

    with pytest.raises(SetupError, match="OPENAI_API_KEY is not set"):
        WorkerSettings()
    with pytest.raises(SetupError, match="REDRAFT_LEASE"):
        WorkerSettings(api_key="key", lease=0)
    with pytest.raises(SetupError, match="REDRAFT_PREFIX"):
        WorkerSettings(api_key="key", prefix="a b")
    with pytest.raises(TypeError, match="modle"):
        WorkerSettings(modle="m")

    local_settings = WorkerSettings(base_url="http://localhost/v1", model="m")
    assert not local_settings.configured_models["m"].is_openai
    assert list(WorkerSettings(api_key="key").configured_models) == [DEFAULT_OPENAI_MODEL, "other"]
