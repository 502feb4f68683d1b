// Showing a text with its changes. It is drawn as it is scrolled to, and long stretches are folded.

import { button } from "../lib/controls.js";
import { el } from "../lib/dom.js";
import { count, sentence } from "../lib/words.js";
import { piecesOf } from "./pieces.js";
import { withoutMarkers } from "./word.js";

const PIECES_AT_ONCE = 600;
const NODES_A_BLOCK = 60;
const LONG_CHANGE = 80;
const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });

export const NOTES = { unedited: "Left unedited", doubt: "Not verified" };

function wordStart(text, at) {
  const from = Math.max(0, at - 200);
  return from + WORDS.segment(text.slice(from, at + 200)).containing(at - from).index;
}

function folded(text, head, tail) {
  if (text.length < head + tail + 600) return [text];
  const [from, to] = [head && wordStart(text, head), tail ? wordStart(text, text.length - tail) : text.length];
  const unfold = () => {
    const rest = el("span", { tabIndex: -1 }, text.slice(from, to));
    fold.replaceWith(rest);
    rest.focus({ preventScroll: true });
  };
  const fold = button(`Show ${count(to - from, "more character")}`, unfold, "fold", { dir: "ltr" });
  return [text.slice(0, from), fold, text.slice(to)];
}

export const textView = (text, head = 800) => el("div.prose", {}, el("div.passage", {}, folded(text.trimEnd(), head, 0)));

export class Prose {
  node = el("div.prose");
  #pieces;
  #passage;
  #more = button("Show more", () => this.#draw(), "fold");

  // `context` is how much unchanged text stays in view on each side of a change.
  // `onDrawn` gets each change or mark, with its element.
  constructor(passages, { context = 160, onDrawn } = {}) {
    Object.assign(this, { context, onDrawn });
    this.#pieces = passages.values().flatMap((passage) => [{ passage }, ...piecesOf(passage)]);
    this.node.append(this.#more);
    this.#draw();
    this.watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#draw(), { rootMargin: "800px" });
    this.watcher.observe(this.#more);
  }

  drawUntil(isDrawn) {
    while (!isDrawn() && this.#more.parentNode) this.#draw();
  }

  #draw() {
    for (let drawn = 0; drawn < PIECES_AT_ONCE; drawn++) {
      const { value: piece, done } = this.#pieces.next();
      if (done) return this.#more.remove();
      if (piece.passage) this.#begin(piece.passage);
      else this.#add(piece);
    }
  }

  #begin({ place }) {
    this.shown = place ? withoutMarkers : (text) => text;
    this.#more.before((this.#passage = el(place ? "div.passage.paragraph" : "div.passage", place ? { title: place } : {})));
  }

  #add({ change, note, text, kind, isFirst, isLast }) {
    if (note) {
      const node = el(`small.note.${note.kind}`, { tabIndex: -1, dir: "auto" }, noteOf(note));
      this.#passage.append(node);
      return this.onDrawn?.(note, node);
    }
    const { context, shown } = this;
    const parts = change ? [this.#change(change)]
      : kind ? [shown(text)]
      : folded(shown(text), isFirst && !isLast ? 0 : context, isLast ? 0 : context);
    this.#passage.append(...(kind ? [el(`mark.${kind}`, {}, parts)] : parts));
    if (this.#passage.childNodes.length > NODES_A_BLOCK) this.#endBlock();
  }

  // A choice has the browser lay out its whole block again, so blocks are kept short.
  #endBlock() {
    const last = this.#passage.lastChild;
    const lineStart = last.nodeType === Node.TEXT_NODE && last.data.lastIndexOf("\n") + 1;
    if (lineStart) this.#more.before((this.#passage = el("div.passage", {}, last.splitText(lineStart))));
  }

  #change(change) {
    // Each side of it gets lines of its own, and so its own direction.
    const isLong = change.is_rewrite || Math.min(change.before.length, change.after.length) > LONG_CHANGE;
    // A line end that comes or goes would otherwise be invisible.
    const side = (tag, text) => text && el(/^\s*\n\s*$/.test(text) ? `${tag}.line-end` : tag, {}, this.shown(text));
    // Only a real space keeps the two sides from joining, as Arabic letters do across any margin.
    const gap = !isLong && change.before && change.after && el("span.gap", {}, " ");
    const node = el(isLong ? "span.change.long" : "span.change", {}, side("del", change.before), gap, side("ins", change.after));
    this.onDrawn?.(change, node);
    return node;
  }
}

export const noteOf = ({ kind, notice }) => sentence(`${NOTES[kind]}: ${notice.reason}`);
