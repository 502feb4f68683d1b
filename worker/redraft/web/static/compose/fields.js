// The form's fields: where each stands in a request, and how its value is written as text.

import { Problem } from "../lib/api.js";

const split = (text, at) => text.split(at).map((item) => item.trim()).filter(Boolean);

const WORD = { show: String, read: (text) => text.replace(/[\r\n]/g, "").trim() };
const PROSE = { show: String, read: (text) => text.trim(), tag: "textarea", properties: { rows: 2 } };
const NUMBER = { show: String, read: Number, properties: { type: "number", min: 1 } };
const DOLLARS = { ...NUMBER, properties: { type: "number", min: 0, step: "any" } };
const LIST = { show: (items) => [items].flat().join(", "), read: (text) => split(text, /[,\n]/) };
const PAIRS = {
  ...PROSE,
  show: (pairs) => Object.entries(pairs).map((pair) => pair.join(" = ")).join("\n"),
  read: (text) => Object.fromEntries(split(text, "\n").map((line) => {
    const pair = split(line, "=");
    if (pair.length !== 2) throw new Problem(`In the glossary, write “${line}” as: term = wanted term`);
    return pair;
  })),
};

export const FIELDS = {
  pipeline: { ...WORD, label: "Pipeline" },
  format: { ...WORD, label: "Format" },
  fields: { ...LIST, label: "Keys or columns to edit", example: "title, description" },
  "refine.criteria": { ...PROSE, label: "Criteria", example: "clear, no hype" },
  "rules.max_chars": { ...NUMBER, label: "Most characters" },
  "rules.max_words": { ...NUMBER, label: "Most words" },
  "rules.banned": { ...LIST, label: "Banned words", example: "cheap, world-class" },
  "rules.glossary": { ...PAIRS, label: "Glossary", example: "e-mail = email" },
  keep: { ...LIST, label: "Keep unchanged", example: "Terms, separated by commas" },
  guide: { ...PROSE, label: "House style", example: "British spelling. No exclamation marks." },
  max_cost: { ...DOLLARS, label: "Cost limit in dollars" },
};

export const FORMATS = {
  markdown: "Markdown", html: "HTML", plain: "Plain text", json: "JSON", csv: "CSV", po: "PO", srt: "SRT", vtt: "WebVTT",
};

// Give the table of a request that holds a field, making it if need be, and the field's name there.
export function placeOf(request, path) {
  const [table, name] = path.split(".");
  return name ? [(request[table] ??= {}), name] : [request, table];
}
