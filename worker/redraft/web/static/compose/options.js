// The form's smaller fields. A fold that holds a value is open, so that nothing is sent unseen.

import { button } from "../lib/controls.js";
import { checkbox, el, labelled, select } from "../lib/dom.js";
import { isWord } from "../review/word.js";
import { FIELDS, FORMATS } from "./fields.js";

function field(draft, changed, path, control) {
  const { label, example = "", tag = "input", properties } = FIELDS[path];
  control ??= el(tag, { dir: "auto", placeholder: example, ...properties });
  control.value = draft.fields[path] ?? "";
  control.addEventListener("input", () => ((draft.fields[path] = control.value), changed()));
  return labelled(label, control);
}

function fold(title, fields) {
  const mark = el("span");
  const node = el("details", {}, el("summary", {}, title, mark), el("div.stack", {}, fields));
  node.oninput = () => {
    const filled = fields.filter((it) => it.control.value.trim()).length;
    mark.textContent = filled ? ` (${filled} set)` : "";
  };
  node.oninput();
  return Object.assign(node, { open: Boolean(mark.textContent) });
}

export function formatPart(draft, changed) {
  if (isWord(draft.file)) return el("p.muted", {}, "You will get a Word file back, with the changes that you accept.");
  const format = field(draft, changed, "format", select({ "": "Markdown, or the pipeline’s", ...FORMATS }));
  const keys = field(draft, changed, "fields");
  const name = (column) => {
    keys.control.value = [keys.control.value.trim(), column].filter(Boolean).join(", ");
    keys.control.dispatchEvent(new Event("input"));
  };
  const columns = (draft.columns ?? []).slice(0, 30).map((it) => button(it, () => name(it), "chip"));
  const ofRecords = el("div.stack", {}, keys, el("div.row", {}, columns));
  format.oninput = () => (ofRecords.hidden = !["json", "csv"].includes(format.control.value) && !keys.control.value);
  format.oninput();
  return el("div.fields", {}, format, ofRecords);
}

export function refinePart(draft, changed) {
  const refines = checkbox("Refine until a review approves", { checked: draft.refines });
  const criteria = field(draft, changed, "refine.criteria");
  refines.oninput = () => {
    draft.refines = refines.control.checked;
    criteria.hidden = !draft.refines;
    changed();
  };
  criteria.hidden = !draft.refines;
  return [refines, criteria];
}

export function foldedParts(draft, changed) {
  const fields = (...paths) => paths.map((path) => field(draft, changed, path));
  const other = el("textarea.code", { rows: draft.other ? 6 : 2, value: draft.other, placeholder: '{"group": "blog"}' });
  other.oninput = () => ((draft.other = other.value), changed());
  const rest = labelled("Other fields, as JSON", other);
  if (draft.isMessage) return rest;
  return [
    fold("Rules", fields("rules.max_chars", "rules.max_words", "rules.banned", "rules.glossary")),
    fold("More options", [...fields("keep", "guide", "max_cost"), rest]),
  ];
}
