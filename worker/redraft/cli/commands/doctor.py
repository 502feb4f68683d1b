"""`redraft doctor`: checks the configuration of Redis and of each model."""

from collections.abc import AsyncIterator

from redraft.cli.terminal.output import format_single_line, print_result
from redraft.cli.trust import load_client_settings, load_model_settings
from redraft.fleet.diagnostics import DiagnosticResult, check_model, check_redis
from redraft.protocol.errors import SetupError


async def run_doctor(model_name: str | None, as_json: bool) -> int:
    """Print the result of each diagnostic. Return exit code 2 if a diagnostic failed, else 0."""
    has_failed = False
    async for diagnostic in _run_diagnostics(model_name):
        has_failed |= diagnostic.verdict == "failed"
        subject = format_single_line(diagnostic.subject)
        detail = format_single_line(diagnostic.detail)
        line = f"{diagnostic.verdict:7} {subject}, {diagnostic.check}: {detail}"
        print_result(as_json, diagnostic._asdict(), line)
    return 2 if has_failed else 0


async def _run_diagnostics(model_name: str | None) -> AsyncIterator[DiagnosticResult]:
    """Yield the diagnostics of Redis, and then of `model_name` or, by default, of every model."""
    async for diagnostic in check_redis(load_client_settings()):
        yield diagnostic
    try:
        settings = load_model_settings()
    except SetupError as error:
        yield DiagnosticResult("models", "settings", "failed", str(error))
        return
    models = settings.configured_models
    if model_name and model_name not in models:
        raise SetupError(f"--model: {model_name!r} is not one of {', '.join(models)}")
    for name in [model_name] if model_name else models:
        async for diagnostic in check_model(models[name], settings.call_timeout):
            yield diagnostic
