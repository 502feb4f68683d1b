// The changes between two of a job's texts.

import { call, jobPath } from "../lib/api.js";
import { button, problemView } from "../lib/controls.js";
import { el, fill } from "../lib/dom.js";
import { inUnits } from "../review/pieces.js";
import { Prose } from "../review/prose.js";
import { isWord } from "../review/word.js";

// Show what `load` gives. If it fails, say so and offer to try again.
export async function loadInto(slot, what, load) {
  fill(slot, el("p.muted", {}, `Fetching ${what}…`));
  try {
    fill(slot, await load());
  } catch ({ message, detail }) {
    const again = button("Try again", () => loadInto(slot, what, load));
    fill(slot, problemView({ message: `Could not fetch ${what}. ${message} `, detail }, again));
  }
}

// It is fetched once it is near the screen, so that a long timeline opens at once.
export function diffView({ id, plan }, before, after, signal) {
  const slot = el("div", {}, el("p.muted", {}, "Fetching the changes…"));
  const load = async () => {
    const options = { query: { before: before.seq, after: after.seq }, signal };
    const passages = isWord(plan.file)
      ? await call(`${jobPath(id)}/diff/paragraphs`, options)
      : [{ text: before.text, changes: await call(`${jobPath(id)}/diff`, options) }];
    const changed = passages.filter((it) => it.changes.length).map((it) => inUnits(it));
    return changed.length ? new Prose(changed).node : el("p.muted", {}, "No change.");
  };
  const watcher = new IntersectionObserver((sightings) => {
    if (!sightings.some((sighting) => sighting.isIntersecting)) return;
    watcher.disconnect();
    loadInto(slot, "the changes", load);
  }, { rootMargin: "1000px" });
  watcher.observe(slot);
  return slot;
}
