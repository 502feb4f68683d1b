// The form that sends a text.

import { button, dialog, onSubmit, problemView } from "../lib/controls.js";
import { el, fill, setTitle } from "../lib/dom.js";
import { jobLink, jobPage } from "../lib/links.js";
import { draftPage, dropDraft, loadDraft, otherDrafts, ownDraftId, saveDraft } from "./drafts.js";
import { foldedParts, formatPart, refinePart } from "./options.js";
import { estimate, sendDraft } from "./sending.js";
import { sourcePart } from "./source.js";
import { pipelinePart, stepsPart } from "./steps.js";

export function showCompose(page) {
  const id = page.name || ownDraftId();
  showDraft(page, id, loadDraft(id));
}

function showDraft(page, id, draft) {
  const { view, signal } = page;
  const [problems, unsaved, cost] = [el("div"), el("div"), el("p.muted", { role: "status" })];
  let estimating = new AbortController();

  const save = () => {
    const warning = "This browser has no room to keep the draft, so a reload would lose it.";
    fill(unsaved, !saveDraft(id, draft) && el("p.notice.waiting", { role: "alert" }, warning));
  };
  const name = () => setTitle(nameOf(draft), "New edit");
  const changed = () => {
    estimating.abort(); // The estimate was of another request.
    fill(cost);
    name();
    save();
  };
  const showCost = async () => {
    estimating = new AbortController();
    const end = AbortSignal.any([signal, estimating.signal]);
    fill(problems);
    await estimate(draft, (text) => end.aborted || fill(cost, text), end).catch((error) => {
      fill(cost);
      if (!end.aborted) fill(problems, problemView(error));
    });
  };
  const discard = () => dialog("Discard this draft?", el("p", {}, "Its text and options will be gone."), "Discard", () => {
    dropDraft(id, draft);
    showCompose(page);
  });

  const edits = !draft.isMessage;
  const sheet = sourcePart(draft, changed, () => (save(), showDraft(page, id, draft)));
  if (edits) sheet.append(formatPart(draft, changed));
  const side = el("div.stack", {},
    edits && [pipelinePart(draft, changed, signal), stepsPart(draft, changed), refinePart(draft, changed)],
    foldedParts(draft, changed),
    draft.retryOf && el("p.muted", {}, "This retries ", jobLink(draft.retryOf), ", and reuses its paid replies where they still fit."),
    draft.unfinished && el("p.notice.waiting", {}, "This starts a second job. ", jobLink(draft.unfinished, "The first"), " goes on unless you cancel it."),
    unsaved, problems, cost,
    el("div.row", {}, edits && button("Estimate the cost", showCost), button("Discard", discard, "end")),
    el("button.primary", {}, edits ? "Edit" : "Send", el("kbd", { ariaHidden: "true" }, "Ctrl ↵")));
  const form = onSubmit(el("form.compose", {}, sheet, side), problems, async () => {
    const jobId = await sendDraft(draft, save);
    dropDraft(id, draft);
    if (!signal.aborted) location.hash = jobPage(jobId);
  });
  form.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    if (event.ctrlKey || event.metaKey) form.requestSubmit();
    // A bare Enter in a field would send a paid job before the form is filled in.
    if (event.ctrlKey || event.metaKey || (event.target.matches("input") && !event.isComposing)) event.preventDefault();
  };
  name();
  fill(view, el("h1.unseen", {}, "New edit"), draftList(id), form);
  form.querySelector("#text").focus({ preventScroll: true });
}

const nameOf = (draft) => draft.file?.name ?? draft.text.trim().slice(0, 200).match(/^.{0,40}/u)[0];

function draftList(id) {
  const link = ([other, draft]) => el("a", { href: draftPage(other), dir: "auto" }, nameOf(draft));
  const links = otherDrafts(id).map(link);
  return links.length > 0 && el("p.row.muted", {}, "Unsent drafts:", links);
}
