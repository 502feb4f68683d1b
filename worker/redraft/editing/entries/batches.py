"""Combines the first attempts at several entries into one call.

An entry is one editable string of a structured file, such as a JSON value. A batch joins the
paragraphs of its entries, the items, into one passage for the model.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.entries.batch_replies import (
    join_texts,
    split_numbered_reply,
    split_unnumbered_reply,
)
from redraft.editing.entries.unique_entries import UniqueEntry
from redraft.editing.sections.prompt_builder import SectionRequest, build_section_request
from redraft.editing.sections.results import collect_model_names
from redraft.editing.sections.section import Section
from redraft.editing.sections.step_execution import StepExecution
from redraft.editing.steps.messages import format_entry_preface
from redraft.formats.markup.document import Document, Segment
from redraft.formats.registry import PLAIN
from redraft.model import Reply


class PlannedEntry(NamedTuple):
    """An entry, parsed as a document of its own, and the execution of a step on it."""

    entry: UniqueEntry
    document: Document
    execution: StepExecution

    @property
    def paragraphs(self) -> list[str]:
        """The texts that the entry contributes to a batch."""
        return self.execution.sections[0].texts

    @property
    def is_batchable(self) -> bool:
        """Whether `paragraphs` is all that the model must see, and each can be matched alone."""
        sections = self.execution.sections
        if len(sections) != 1 or sections[0].has_markup:
            return False
        # A batch's prompt states a length limit per paragraph, but the limit is per entry.
        if self.execution.context.rules.limit_fractions and len(self.paragraphs) > 1:
            return False
        return not any("\n\n" in paragraph for paragraph in self.paragraphs)


class EntryBatch:
    """Implements `Batch` for entries that have the same step and the same rules."""

    def __init__(self, items: Sequence[PlannedEntry], label: str) -> None:
        self.items = items
        self.label = label
        self._paragraphs = [paragraph for item in items for paragraph in item.paragraphs]
        self._context = items[0].execution.context

    def __len__(self) -> int:
        return len(self.items)

    async def build_request(self) -> SectionRequest:
        """Return a request whose passage has the paragraphs of all items, for one attempt."""
        text = join_texts(self._paragraphs, is_numbered=self._is_numbered)
        section = Section(Document(text, PLAIN.name), [Segment(0, len(text), "paragraph")])
        entry_contexts = [item.entry.context for item in self.items for _ in item.paragraphs]
        context = self._context._replace(
            rules=replace(self._context.rules, is_batch=True),
            preface=format_entry_preface(
                self._paragraphs, entry_contexts, is_numbered=self._is_numbered
            ),
        )
        preceding_text = ""
        if context.policy.may_quote_source:
            preceding_text = self.items[0].entry.preceding_text
        request = await build_section_request(context, section, self.label, preceding_text)
        return request.with_prompt(
            replace(request.prompt, is_splittable=True, is_single_attempt=True)
        )

    async def split_reply(self, reply_text: str) -> list[str | None]:
        """Return the edit of each item, or None if any of its paragraphs is unmatched."""
        if self._is_numbered:
            language = self._context.target_language
            split = partial(split_numbered_reply, self._paragraphs, reply_text, language)
        else:
            split = partial(split_unnumbered_reply, self._paragraphs, reply_text)
        paragraph_edits = iter(await run_cpu_bound(len(reply_text), split))
        item_edits: list[str | None] = []
        for item in self.items:
            edits = list(filter(None, islice(paragraph_edits, len(item.paragraphs))))
            item_edits.append("\n\n".join(edits) if len(edits) == len(item.paragraphs) else None)
        return item_edits

    def select_items(self, indexes: Sequence[int], label: str) -> EntryBatch:
        return EntryBatch([self.items[index] for index in indexes], label)

    def build_final_reply(self) -> Reply | None:
        """Return the items' last edits as one reply to cache, or None if a paragraph count differs.

        That includes an item with no edit. The reply has the edits from retries, so that a rerun of
        the job repeats no retry.
        """
        results = [result for item in self.items for result in item.execution.segment_results]
        edits = [edit for result in results for edit in result.reply_text.split("\n\n") if edit]
        if len(edits) != len(self._paragraphs):
            return None
        text = join_texts(edits, is_numbered=self._is_numbered)
        return Reply(text, models=collect_model_names(results))

    @property
    def _is_numbered(self) -> bool:
        """Whether the paragraphs are sent with numbers, which a translation requires."""
        context = self._context
        return context.target_language is not None or context.policy.is_known_translation


def create_batches(items: Sequence[PlannedEntry], label: str) -> list[EntryBatch]:
    """Return batches of two or more of `items`. Items that are in no batch are sent alone.

    Entries that must be shortened to fit a limit get a different prompt, and so their own batch.

    Entries are also grouped by their target language.
    """
    items_by_prompt_kind: dict[object, list[PlannedEntry]] = {}
    for item in items:
        if item.is_batchable:
            context = item.execution.context
            prompt_kind = context.rules.tolerated_permissions, context.target_language
            items_by_prompt_kind.setdefault(prompt_kind, []).append(item)
    return [EntryBatch(group, label) for group in items_by_prompt_kind.values() if len(group) > 1]
