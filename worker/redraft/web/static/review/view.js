// Reviewing a result: stepping through its changes, and accepting or rejecting each.

import { access } from "../lib/access.js";
import { button } from "../lib/controls.js";
import { checkbox, el } from "../lib/dom.js";
import { onKeys } from "../lib/keys.js";
import { count, number } from "../lib/words.js";
import { Choices } from "./choices.js";
import { textButtons } from "./downloads.js";
import { inUnits, withChanges } from "./pieces.js";
import { NOTES, Prose, noteOf } from "./prose.js";
import { isWord } from "./word.js";

const CONTEXT = 1500;
const LISTED_NOTES = 200;
const UNREDACTED = "The download also removes these names and contacts from comments, links and properties. The model did not read those, so check them in Word for others.";

export class Review {
  #nodes = new Map();
  #position = el("strong");
  #tally = el("span.muted");
  #spoken = el("span.unseen", { role: "status" });

  // `job` has the `id`, the `plan`, the `original` and the time at which it `endedAt`.
  constructor(job, proof, signal) {
    const marks = Map.groupBy(proof.marks.filter((mark) => mark.range), (mark) => mark.passage);
    this.plan = job.plan;
    this.passages = proof.passages.map((passage, n) => inUnits(passage, marks.get(n)));
    this.changes = this.passages.flatMap(({ changes, place }, n) =>
      changes.map((it) => Object.assign(it, { id: `${n}:${it.start}`, place: it.place ?? place })));
    this.choices = new Choices(`${job.endedAt}:${job.id}`, (changed) => this.#draw(changed ?? this.changes), signal);
    this.current = this.changes.find((it) => !this.choices.of(it)) ?? this.changes[0];
    this.prose = new Prose(this.passages, { context: CONTEXT, onDrawn: (it, node) => this.#adopt(it, node) });
    const unplaced = proof.marks.filter((mark) => !mark.range);
    this.node = el("section.review", { ariaLabel: "Result" },
      this.#notes([...unplaced, ...this.passages.flatMap((passage) => passage.marks)]),
      isWord(job.plan.file) && job.plan.redacts && el("p.notice.waiting", {}, UNREDACTED),
      this.#toolbar(signal),
      el("div.row", {}, this.#wholesale(), el("span.row.end", {}, textButtons(job, this.text))),
      this.prose.node);
    this.#draw();
  }

  // A change that was not reviewed is part of the text, as it is of the job's result.
  text = () => {
    const texts = this.passages.map((it) => [it.place, withChanges(it, (change) => this.choices.of(change) !== "rejected")]);
    return isWord(this.plan.file) ? JSON.stringify(Object.fromEntries(texts)) : texts[0][1];
  };

  #toolbar(signal) {
    const isRedactedLink = access.isGuest && this.plan.redacts;
    const unchanged = isRedactedLink ? "A link shows only the redacted text." : "The text is as it was sent.";
    if (!this.current) return el("p.toolbar", {}, el("strong", {}, isRedactedLink ? "Redacted." : "No changes."), unchanged);
    const step = (by) => this.#goTo(this.changes[this.changes.indexOf(this.current) + by] ?? this.current);
    const choose = (choice) => (this.choices.choose([this.current], choice), step(1));
    const actions = [
      ["Previous", "k", () => step(-1)],
      ["Next", "j", () => step(1)],
      ["Accept", "a", () => choose("accepted")],
      ["Reject", "r", () => choose("rejected")],
      ["Undo", "u", () => this.#goTo(this.choices.undo() ?? this.current)],
    ];
    onKeys(Object.fromEntries(actions.map(([, key, action]) => [key, action])), signal);
    const buttons = actions.map(([label, key, action]) =>
      button([label, el("kbd", { ariaHidden: "true" }, key)], action, label.toLowerCase(), { ariaKeyShortcuts: key }));
    return el("div.toolbar", {},
      el("span.place", {}, this.#position, this.#tally, this.#spoken),
      el("span.row.end", { dataset: { repeats: "" } }, buttons));
  }

  #wholesale() {
    const all = (choice) => () => this.choices.choose(this.changes, choice);
    const oninput = ({ target }) => this.prose.node.classList.toggle("final", target.checked);
    return this.current && [
      button("Accept all", all("accepted")), button("Reject all", all("rejected")),
      checkbox("Show only the chosen text", { oninput }),
    ];
  }

  #notes(marks) {
    const item = (mark) => {
      const { place, text } = mark.notice;
      const where = place ?? (text && `“${text.match(/^.{0,80}/su)[0]}”`);
      const show = () => this.#reveal(mark).focus({ preventScroll: true });
      return el("li", {}, noteOf(mark), " ", el("bdi.muted", {}, where), " ", mark.range && button("Show", show));
    };
    const counts = [...Map.groupBy(marks, (mark) => mark.kind)]
      .map(([kind, own]) => `${count(new Set(own.map((it) => it.range ? `${it.passage} ${it.range}` : it)).size, "place")} ${NOTES[kind].toLowerCase()}`);
    const more = marks.length > LISTED_NOTES && el("li", {}, "The others are marked in the text.");
    return marks.length > 0 && el("details.notice.waiting", { open: marks.some((mark) => !mark.range) },
      el("summary", {}, counts.join(", ")), el("ul", {}, marks.slice(0, LISTED_NOTES).map(item), more));
  }

  #adopt(item, node) {
    this.#nodes.set(item, node);
    if (item.notice) return;
    node.onclick = () => this.#select(item);
    this.#paint(item);
  }

  #reveal(item) {
    this.prose.drawUntil(() => this.#nodes.has(item));
    const node = this.#nodes.get(item);
    node.scrollIntoView({ block: "nearest" });
    return node;
  }

  #select(change) {
    const left = this.current;
    this.current = change;
    this.#draw([left, change]);
  }

  #goTo(change) {
    this.#select(change);
    this.#reveal(change);
    const { before, after } = change;
    this.#spoken.textContent = `${this.#position.textContent}: ${before || "nothing"} becomes ${after || "nothing"}`;
  }

  #paint(change) {
    const node = this.#nodes.get(change);
    if (!node) return;
    node.dataset.choice = this.choices.of(change) ?? "open";
    node.ariaCurrent = change === this.current ? "true" : null;
  }

  #draw(changed = []) {
    const { changes, choices, current } = this;
    if (!current) return;
    for (const change of changed) this.#paint(change);
    const { accepted = [], rejected = [], open = [] } = Object.groupBy(changes, (it) => choices.of(it) ?? "open");
    const about = [current.place, choices.of(current)].filter(Boolean).map((it) => `, ${it}`).join("");
    this.#position.textContent = `Change ${number(changes.indexOf(current) + 1)} of ${number(changes.length)}${about}`;
    this.#tally.textContent = `${number(accepted.length)} accepted, ${number(rejected.length)} rejected`
      + (open.length ? `, ${number(open.length)} not reviewed (kept unless you reject them)` : "");
  }
}
