"""A short run of `make chaos`. `run_chaos` itself asserts the fleet's guarantees."""

import pytest

from tests.support.chaos import run_chaos


@pytest.mark.timeout(240)
async def test_every_job_finishes_once_under_every_fault():
    report = await run_chaos(job_count=300, seed=7, latency_seconds=0.5, mean_interval_seconds=0.3)

    assert len(report["faults"]) == 6
    assert report["calls repeated"] <= report["calls in flight at a kill or freeze"]
