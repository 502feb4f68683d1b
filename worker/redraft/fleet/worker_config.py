"""The options of a `Worker` that are set in code. Operators' options are in `WorkerSettings`."""

from pydantic import Field

from redraft.fleet.background.job_poller import JobPollerConfig
from redraft.fleet.background.leader import LeaderConfig
from redraft.fleet.calls.circuit_breaker import CircuitBreakerConfig
from redraft.protocol.field_types import StrictModel


class WorkerConfig(StrictModel):
    """The options that differ between worker types. The defaults suit a production worker."""

    pauses_on_outage: bool = True
    """Whether a provider outage or an invalid API key pauses the model. Otherwise the job fails."""
    posts_webhooks: bool = True
    checks_pipelines: bool = True
    """Whether start-up fails if a pipeline references an undefined model, plugin or webhook."""
    has_peers: bool = True
    """Whether other workers, possibly of another version, may use the same Redis."""
    circuit_breaker: CircuitBreakerConfig = Field(default_factory=CircuitBreakerConfig)
    poller: JobPollerConfig = Field(default_factory=JobPollerConfig)
    leader: LeaderConfig = Field(default_factory=LeaderConfig)
