// The fields by which a retry changes a job's bounds.

import { causeOf } from "./causes.js";
import { checkbox, el, labelled } from "./dom.js";

const WHOLE = { type: "number", min: 1, step: 1 };
const AMOUNT = { type: "number", min: 0, step: "any" };

export const BOUNDS = {
  token_budget: ["Token budget", WHOLE],
  max_cost: ["Cost limit in dollars", AMOUNT],
  timeout: ["Time limit in seconds", AMOUNT],
  deadline: ["Deadline in seconds", AMOUNT],
  max_attempts: ["Attempts at each part", WHOLE],
  model: ["Model", {}],
  partial: ["Accept a result that marks its faulty parts", { type: "checkbox" }],
};

// Those that bear on the error `code` come first, and the others are folded away.
export function boundFields(code, { now = {}, suggested = {}, without = [] } = {}) {
  const field = (name) => {
    const [label, kind] = BOUNDS[name];
    if (kind.type === "checkbox") return checkbox(label, { name });
    const placeholder = now[name] == null ? "As it was" : `As it was: ${now[name]}`;
    return labelled(label, el("input", { ...kind, name, placeholder, value: suggested[name] ?? "" }));
  };
  const names = Object.keys(BOUNDS).filter((name) => !without.includes(name));
  const { first = [], rest } = Object.groupBy(names, (it) => (causeOf(code).bounds.includes(it) ? "first" : "rest"));
  const summary = el("summary", {}, first.length ? "Change other limits" : "Change its limits");
  const node = el("div.stack", {},
    first.length > 0 && el("div.fields", {}, first.map(field)),
    el("details", {}, summary, el("div.fields", {}, rest.map(field))));
  const valueOf = (input) =>
    ({ checkbox: input.checked || "", number: input.value && input.valueAsNumber })[input.type] ?? input.value.trim();
  const read = () => Object.fromEntries(
    [...node.querySelectorAll("input")].map((input) => [input.name, valueOf(input)]).filter(([, it]) => it !== ""));
  return { node, read };
}
