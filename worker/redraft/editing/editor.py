"""The interface through which fold, refine and dry runs edit a text of any format.

`DocumentEditor` implements it for Markdown, HTML and plain text, and `EntryEditor` for the formats
that consist of entries.

Fold applies steps, which are editing instructions, in order. Refine reviews a draft and revises it
until it is approved. The baseline is the earlier text that a review shows as the original. An entry
is one editable string of a structured file, such as a JSON value. A rule set holds the user's
rules, such as length limits. A doubt is a warning in the result.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from redraft.editing.output.step_output import StepOutput
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.concurrency import ProgressCallback
from redraft.editing.sections.prompt_builder import SectionRequest
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.editing.steps.step_policy import StepPolicy
from redraft.editing.steps.step_spec import StepSpec
from redraft.formats.markup.document import Document
from redraft.model import Model
from redraft.protocol.formats import Format
from redraft.protocol.requests import Step
from redraft.protocol.results import Change, Notice


class ReviewPassage(NamedTuple):
    """The part of a draft that one call reviews, and the same part of the baseline."""

    draft: str
    original: str


class ReviewCriteria(NamedTuple):
    """What a refine stage requires of a draft. It determines how the draft is split for review."""

    policy: StepPolicy
    """The policy of a revision for the stage's `criteria`."""
    rule_sets: Sequence[RuleSet]


class RevisionRequest(NamedTuple):
    """The `draft` that a refine stage revises, and the `label` of the revision's calls."""

    draft: str
    label: str
    criteria: ReviewCriteria
    is_final_text: Callable[[str], bool]
    """Takes the text of a revision, and returns whether no review would follow it. Only such a
    revision is retried for rule violations. Otherwise the review reports the violations."""


class Editor(Protocol):
    """Edits the successive versions of one job's text. `label` prefixes call labels and errors."""

    model: Model
    on_progress: ProgressCallback
    guide: str | None
    partial: bool
    """The request's `partial`: whether to list unedited text and violations instead of failing."""
    format: Format
    """The markup of the passages that are currently sent to the model."""

    def create_policy(self, spec: StepSpec) -> StepPolicy:
        """Return what `spec` may change. The policies of one editor share classifier answers."""

    async def validate_input(self, text: str) -> list[Notice]:
        """Raise `JobError` if `text`, the job's input, is malformed.

        Return a doubt for each name in the request's `rules.fields` that matches nothing in `text`.
        """

    async def parse_prose(self, text: str) -> Document:
        """Return all the prose of `text`, the job's input or a revision, as one document."""

    async def find_violations(self, rule_sets: Sequence[RuleSet], text: str) -> list[RuleViolation]:
        """Return the violations of `rule_sets` by the whole `text`."""

    async def compute_changes(self, old_text: str, new_text: str) -> list[Change]:
        """Return the changes that turn `old_text` into `new_text`."""

    async def apply_step(
        self, step: Step, text: str, label: str, rule_sets: Sequence[RuleSet] = ()
    ) -> StepOutput:
        """Have the model apply `step` to `text`. Raises `JobError` if the step fails."""

    async def apply_plugin_step(
        self, plugins: PluginRunner, name: str, text: str, label: str, rule_sets: Sequence[RuleSet]
    ) -> StepOutput:
        """Run the plugin step `name`. It is the operator's code, so only rules check its output."""

    def advance_format(self, step: Step) -> None:
        """Parse later texts in the output format of `step`."""

    async def build_first_requests(
        self, spec: StepSpec, text: str, rule_sets: Sequence[RuleSet]
    ) -> list[SectionRequest]:
        """Return the requests that a step would start with, for a dry run. None is sent."""

    async def prepare_refinement(self, steps: Sequence[Step], text: str) -> None:
        """Select the parts of `text`, the output of `steps`, that reviews and revisions cover."""

    async def split_for_review(
        self, draft: str, baseline: ReviewBaseline, criteria: ReviewCriteria
    ) -> list[ReviewPassage]:
        """Return the passages of `draft` that are each reviewed in one call."""

    async def revise_violations(
        self, request: RevisionRequest, spec: StepSpec
    ) -> StepOutput | None:
        """Apply `spec` to the parts of the draft that violate a rule. Return None if none does."""

    async def revise_passages(
        self, request: RevisionRequest, specs: Sequence[tuple[int, StepSpec]]
    ) -> StepOutput:
        """Apply each of `specs` to the passage that has its index in `split_for_review`."""
