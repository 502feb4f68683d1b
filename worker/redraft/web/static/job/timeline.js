// A job's events in order: its revisions, reviews and actions.

import { el, fill } from "../lib/dom.js";
import { asText, count, usageInWords } from "../lib/words.js";
import { textButtons } from "../review/downloads.js";
import { noteOf, textView } from "../review/prose.js";
import { isWord, paragraphsOf } from "../review/word.js";
import { diffView } from "./diffs.js";

const SHOWN = ["started", "revision", "review", "action", "retry", "delta"];
const LISTED_NOTES = 20;

export class Timeline {
  #texts = [];
  #reply = [];
  #replyStart = 0;
  #retries;
  #list = el("ol.timeline");
  #live = el("div");
  #from = el("select", { ariaLabel: "From", onchange: () => this.#compare() });
  #to = el("select", { ariaLabel: "To", onchange: () => this.#compare() });
  #comparison = el("div");
  #comparer = el("details", { hidden: true, ontoggle: () => this.#compare() },
    el("summary", {}, "Compare any two"), el("div.row", {}, this.#from, "→", this.#to), this.#comparison);
  node = el("details.history", { open: true, hidden: true },
    el("summary", {}, "History"), this.#list, this.#live, this.#comparer);

  constructor(job, signal) {
    Object.assign(this, { job, signal });
  }

  take(event) {
    if (event.seq) fill(this.#live); // A stored event ends the reply that was being written.
    if (SHOWN.includes(event.type)) this[event.type](event);
  }

  #add(tone, title, { detail, side, body }) {
    const heading = el("h3", {}, title, detail && el("bdi.detail", {}, detail));
    this.#list.append(el(`li.${tone}`, {}, el("div.row", {}, heading, el("span.row.end", {}, side)), body));
    this.#retries = undefined;
    this.node.hidden = false;
  }

  #compare() {
    const [before, after] = [this.#from, this.#to].map((it) => this.#texts[it.selectedIndex]);
    fill(this.#comparison, diffView(this.job, before, after, this.signal));
  }

  #remember(name, seq, text) {
    this.#texts.push({ seq, text });
    for (const choice of [this.#from, this.#to]) choice.append(el("option", {}, name));
    if (!this.#comparer.open) this.#to.selectedIndex = this.#texts.length - 1;
    this.#comparer.hidden = this.#texts.length < 2;
    return textButtons(this.job, () => text, name.toLowerCase().replace(" ", "-"));
  }

  started({ seq, request }) {
    const text = this.job.original;
    if (text !== undefined) {
      const body = textView(isWord(this.job.plan.file) ? paragraphsOf(text) : text);
      this.#add("plain", "Original", { side: this.#remember("Original", seq, text), body });
    }
    if (request.message) this.#add("plain", "Message", { body: textView(request.message) });
  }

  revision({ seq, n, text, instruction, usage, unedited = [], doubts = [] }) {
    const before = this.#texts.at(-1);
    const side = [usage && el("span.muted", {}, usageInWords(usage)), this.#remember(`Revision ${n}`, seq, text)];
    const marks = [...unedited.map((notice) => ({ kind: "unedited", notice })), ...doubts.map((notice) => ({ kind: "doubt", notice }))];
    const body = [
      before ? diffView(this.job, before, { seq }, this.signal) : textView(text),
      marks.slice(0, LISTED_NOTES).map((it) => el("p.remark", {}, noteOf(it), " ", el("bdi.muted", {}, it.notice.place ?? it.notice.text))),
      marks.length > LISTED_NOTES && el("p.remark", {}, `And ${marks.length - LISTED_NOTES} more.`),
    ];
    // After a review, a revision's instruction is the feedback above it.
    this.#add("revision", `Revision ${n}`, { detail: !this.job.lastVerdict && instruction, side, body });
  }

  review({ approved, feedback }) {
    const title = approved ? "Review: approved" : "Review: changes asked";
    this.#add(approved ? "done" : "waiting", title, { body: feedback && el("p.remark", {}, feedback) });
  }

  action({ name, arguments: given, result, error, may_have_run }) {
    const body = [el("code", {}, asText(given)), el("p.remark", {}, error ?? asText(result ?? "Done."))];
    this.#add(error ? "failed" : "action", may_have_run ? "Action, outcome unknown" : "Action", { detail: name, body });
  }

  // Retries in a row share one fold.
  retry({ attempt, reason }) {
    if (!this.#retries) {
      this.#retries = el("details", {}, el("summary"), el("ul"));
      this.#list.append(el("li.plain.retries", {}, this.#retries));
    }
    const [summary, list] = this.#retries.children;
    list.append(el("li.remark", {}, `Attempt ${attempt}: ${reason}`));
    summary.textContent = `${count(list.children.length, "attempt")} had to be made again`;
  }

  // What was written before this page was opened is stored nowhere until the reply is whole.
  delta({ text, offset }) {
    if (offset < this.#replyStart || offset > this.#replyStart + this.#reply.length) {
      [this.#replyStart, this.#reply] = [offset, []];
    }
    this.#reply = [...this.#reply.slice(0, offset - this.#replyStart), ...text];
    fill(this.#live, el("h3", {}, "Reply"), textView((this.#replyStart ? "…" : "") + this.#reply.join(""), Infinity));
  }
}
