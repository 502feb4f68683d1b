"""The name of every Redis key and channel. The strings are stored, so they cannot change."""

from redraft.protocol.prefix import validate_prefix


class Keys:
    """The key names of the fleet with `prefix`. A script reads one as `Keys.name`.

    A name that ends in a colon is itself a prefix. Its comment names the suffix.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = validate_prefix(prefix)
        arq_prefix, redraft_prefix = f"{prefix}arq:", f"{prefix}redraft:"

        # arq's keys.
        self.envelope = f"{arq_prefix}job:"  # Job id.
        self.result = f"{arq_prefix}result:"  # Job id.
        self.lease = f"{arq_prefix}in-progress:"  # Job id.
        self.arq_retry_count = f"{arq_prefix}retry:"  # Job id.
        self.arq_abort = f"{arq_prefix}abort"

        # The other public keys of docs/protocol.md.
        self.high_queue = f"{redraft_prefix}queue:high"
        self.normal_queue = f"{redraft_prefix}queue"
        self.low_queue = f"{redraft_prefix}queue:low"
        self.event_log = f"{redraft_prefix}log:"  # Job id.
        self.finished_stream = f"{redraft_prefix}finished"
        self.events_channel = f"{redraft_prefix}revisions:"  # Job id.
        self.job_ready_channel = f"{redraft_prefix}wake"

        # Jobs.
        self.job_state = f"{redraft_prefix}state:"  # Job id.
        self.cancel_channel = f"{redraft_prefix}cancel"
        self.deadlines = f"{redraft_prefix}deadlines"
        self.finished_index = f"{redraft_prefix}index:"  # Status, or "retried".
        self.scratch = f"{redraft_prefix}scratch"

        # Expiry times: of ungrouped finished jobs, of finished group members, and of other keys.
        self.job_expiries = f"{redraft_prefix}expiries"
        self.member_expiries = f"{redraft_prefix}member-expiries"
        self.key_expiries = f"{redraft_prefix}key-expiries"

        # The fair queue. See queue/lib/fair_queue.lua.
        self.virtual_times = f"{redraft_prefix}schedule"
        self.queue_set = f"{redraft_prefix}roster:"  # Set name.
        self.group_queue = f"{redraft_prefix}lane:"  # Set name and group.
        self.idle_finish_times = f"{redraft_prefix}debts:"  # Set name.
        self.running_jobs = f"{redraft_prefix}running"
        self.held_jobs = f"{redraft_prefix}held:"  # Hold reason.
        self.held_models = f"{redraft_prefix}held-models"  # Only in stored format 1.

        # Groups.
        self.group = f"{redraft_prefix}group:"  # Group.
        self.group_members = f"{redraft_prefix}members:"  # "<status or 'unfinished'>:<group>".
        self.expired_members = f"{redraft_prefix}expired-members:"  # Group.
        self.dry_runs = f"{redraft_prefix}dry-runs:"  # Group.
        self.orphaned_jobs = f"{redraft_prefix}remains:"  # Group. Non-members to delete with it.

        # Sessions. Each is followed by the session's id.
        self.session = f"{redraft_prefix}session:"
        self.history = f"{redraft_prefix}history:"
        self.unfinished_turns = f"{redraft_prefix}turns:"
        self.finished_turns = f"{redraft_prefix}past-turns:"

        # Workers.
        self.fleet = f"{redraft_prefix}fleet"
        self.workers = f"{redraft_prefix}workers"
        self.worker_report = f"{redraft_prefix}worker:"  # Worker id.
        self.last_claim = f"{redraft_prefix}receipt:"  # Worker id.

        # Models.
        self.limiter = f"{redraft_prefix}limiter:"  # Model.
        self.limiter_finish_times = f"{redraft_prefix}shares:"  # "<priority index>:<model>".
        self.daily_costs = f"{redraft_prefix}costs:"  # Days since 1970.
        self.probe = f"{redraft_prefix}probe:"  # Model.
        self.model_targets = f"{redraft_prefix}model-targets"

        # Pipelines: admission fields by name and by version, and definitions by version.
        self.pipelines = f"{redraft_prefix}pipelines"
        self.admission_fields = f"{redraft_prefix}outlines"
        self.pipeline_versions = f"{redraft_prefix}pipeline-versions"
        self.awaiting_pipeline = f"{redraft_prefix}awaiting:"  # Pipeline name.

        # Webhooks.
        self.webhooks = f"{redraft_prefix}webhooks"
        self.webhook_errors = f"{redraft_prefix}webhook:"  # Webhook.
        self.outbox = f"{redraft_prefix}outbox:"  # Webhook.
        self.outbox_channel = f"{redraft_prefix}posted"
        self.failing_messages = f"{redraft_prefix}failing:"  # Webhook.
        self.message = f"{redraft_prefix}message:"  # Message id.
        self.job_messages = f"{redraft_prefix}messages-of:"  # Job id.
        self.message_queue = f"{redraft_prefix}message-queue:"  # "<queue id>:<webhook>".
        self.message_queue_set = f"{redraft_prefix}message-queues:"  # "<priority index>:<webhook>".

        # The reply cache.
        self.cache = f"{redraft_prefix}cache:"  # Cache key.
        self.job_cache_keys = f"{redraft_prefix}cached-by:"  # Job id.
