// Unsent drafts. Each has an id, so none overwrites another. Its tab keeps a copy for a reload, and
// the browser keeps one for when the tab is gone.

import { local, ofThisTab, randomId } from "../lib/storage.js";

const keyOf = (id) => `draft:${id}`;

export const draftPage = (id) => `#/drafts/${id}`;

// `fields` are what was typed, by the path of each in a request. `other` is the rest, as JSON.
export const emptyDraft = () => ({ text: "", steps: [], instruction: "", refines: false, fields: {}, other: "" });

// The one that "New edit" shows in this tab.
export function ownDraftId() {
  const id = ofThisTab.get("own-draft") ?? randomId();
  ofThisTab.set("own-draft", id);
  return id;
}

export const loadDraft = (id) => ofThisTab.get(keyOf(id)) ?? local.get(keyOf(id)) ?? emptyDraft();

// Gives whether it will survive a reload. Whichever tab sends it then uses the same job id.
export function saveDraft(id, draft) {
  const stored = local.get(keyOf(id));
  // Another tab has gone on with it, so that version becomes a draft of its own.
  if (stored && stored.version !== draft.version) local.set(keyOf(randomId()), { ...stored, jobId: undefined });
  Object.assign(draft, { version: randomId(), jobId: draft.jobId ?? randomId() });
  return [ofThisTab, local].map((store) => store.set(keyOf(id), draft)).includes(true);
}

export function dropDraft(id, draft) {
  ofThisTab.remove(keyOf(id));
  if (ofThisTab.get("own-draft") === id) ofThisTab.remove("own-draft");
  if (local.get(keyOf(id))?.version === draft.version) local.remove(keyOf(id)); // Or another tab has gone on with it.
}

export function openDraft(draft) {
  const id = randomId();
  if (!ofThisTab.set(keyOf(id), draft)) throw new Error("This browser has no room to keep the draft.");
  location.hash = draftPage(id);
}

export function otherDrafts(id) {
  const keys = local.keys("draft:").filter((key) => key !== keyOf(id));
  return keys.map((key) => [key.slice("draft:".length), local.get(key)]).filter(([, draft]) => draft?.text.trim());
}
