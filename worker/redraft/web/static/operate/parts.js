// What the operator's views share: tables, figures, and saying how fresh they are.

import { problemView } from "../lib/controls.js";
import { el, update } from "../lib/dom.js";
import { poll } from "../lib/polling.js";
import { dateTime } from "../lib/words.js";

// Each row is its key and then its cells. On a phone, each cell is shown beside its heading.
export function table(headings, rows, empty) {
  if (!rows.length) return el("p.card.muted", {}, empty);
  const label = (n) => (typeof headings[n] === "string" ? headings[n] : "");
  const row = ([key, ...cells]) =>
    el("tr", { dataset: { key } }, cells.map((cell, n) => el("td", { dataset: { label: label(n) } }, el("div", {}, cell))));
  return el("table.card", {},
    el("thead", {}, el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)))),
    el("tbody", {}, rows.map(row)));
}

export const section = (title, ...content) =>
  el("section.stack", { dataset: { key: title } }, el("h2", {}, title), content);

export const figures = (values) => el("dl.figures", {},
  Object.entries(values).map(([name, value]) => el("div.card", {}, el("dt", {}, name), el("dd", {}, value))));

// A view that keeps itself up to date. `draw` gets the last answer, and whether that is stale.
export function liveView({ read, draw, every = 2000, signal }) {
  const [age, content] = [el("div.age"), el("div.stack.live")];
  let last = {};
  const redraw = () => {
    const { answer, at, problem } = last;
    const stale = answer && ` What is shown is from ${dateTime(at)}, and may no longer be true.`;
    update(age, problem ? problemView(problem, stale) : el("p.muted", {}, `As of ${dateTime(at)}`));
    content.classList.toggle("stale", Boolean(problem));
    if (answer) update(content, draw(answer, Boolean(problem)));
  };
  const refresh = poll({ read, show: (heard) => ((last = heard), redraw()), every, signal });
  return { parts: [age, content], refresh, redraw };
}
