"""A dry run estimates a job's calls and cost without calling a model."""

import pytest

from tests.support.billing import LONG_TEXT, PRICED_MODEL
from tests.support.providers import reply_unavailable
from tests.support.simple_jobs import CAT_REQUEST, run_fold
from tests.support.waiting import wait_for_first_event


@pytest.mark.parametrize("step", ["proofread", "simplify", "redact"])
async def test_dry_run_makes_no_call_and_estimates_cost_within_20_percent(
    write_config_file, start_worker, client, model, step
):
    write_config_file(scripted=PRICED_MODEL)
    await start_worker()
    text = LONG_TEXT.replace("It sat down.", "Afterwards it rested.")
    dry_run = await run_fold(client, text, [step], dry_run=True)
    assert (dry_run.stop_reason, dry_run.text) == ("dry_run", None)
    assert (dry_run.usage.calls, model.calls) == (0, [])

    actual_usage = (await run_fold(client, text, [step])).usage
    assert dry_run.estimate.calls == actual_usage.calls
    assert dry_run.estimate.cost == pytest.approx(actual_usage.cost, rel=0.2)


async def test_dry_run_excludes_cached_sections_and_runs_during_an_outage(worker, client, model):
    steps = [{"instruction": "cat -> dog", "scope": "sections"}, "proofread"]
    await run_fold(client, LONG_TEXT, steps, cache=True)
    model.script = reply_unavailable
    await wait_for_first_event(await client.submit(CAT_REQUEST), "waiting")
    dry_run = await run_fold(client, f"{LONG_TEXT}One more.", steps, cache=True, dry_run=True)

    assert (dry_run.estimate.calls, dry_run.estimate.cost) == (2, None)
