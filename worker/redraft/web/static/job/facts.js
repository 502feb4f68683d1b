// What a job was asked to do, what it cost, and which jobs and group it belongs with.

import { FIELDS, FORMATS } from "../compose/fields.js";
import { access } from "../lib/access.js";
import { BOUNDS } from "../lib/bounds.js";
import { el } from "../lib/dom.js";
import { groupLink, jobLink } from "../lib/links.js";
import { capital, dateTime, inBrief, usageInWords } from "../lib/words.js";
import { isWord } from "../review/word.js";

const SHOWN_APART = new Set([
  "kind", "steps", "refine.criteria", "criteria", "format", "group", "retry_of", "traceparent", "metadata.redraft_file",
]);
const LABELS = { "refine.max_depth": "Most revisions", "refine.model": "Reviewing model" };
const LONGEST = 600;

function options(sent) {
  const opened = Object.entries(sent).flatMap(([name, value]) =>
    ["rules", "refine", "metadata"].includes(name) && value?.constructor === Object
      ? Object.entries(value).map(([key, it]) => [`${name}.${key}`, it])
      : [[name, value]]);
  return opened.filter(([path, value]) => !SHOWN_APART.has(path) && value != null).map(([path, value]) => {
    const label = LABELS[path] ?? FIELDS[path]?.label ?? BOUNDS[path]?.[0] ?? capital(path.replace(".", ": ").replaceAll("_", " "));
    return [label, typeof value === "boolean" ? (value ? "yes" : "no") : inBrief(value, LONGEST)];
  });
}

function cost({ result, summary }) {
  if (result?.estimate) return ["Estimated cost", usageInWords(result.estimate)];
  const usage = result?.usage ?? summary?.usage;
  return [result ? "Cost" : "Cost so far", usage && usageInWords(usage)];
}

export function factsView(job) {
  const { plan, summary, endedAt } = job;
  const steps = plan?.steps.map((step) => el("li", { dir: "auto" }, step)) ?? [];
  const format = isWord(plan?.file) ? "Word" : FORMATS[plan?.format];
  const facts = [
    cost(job),
    ["Steps", steps.length > 0 && el("ol.inline", {}, steps)],
    ["Criteria", plan?.refine && (plan.refine.criteria ?? "None were given, so the review uses its own judgement.")],
    ["Format", format && [format, plan.file && ` (${plan.file.name})`]],
    ["Group", summary?.group && (access.isGuest ? summary.group : groupLink(summary.group))],
    ["Ended", endedAt && dateTime(endedAt)],
    ...options(plan?.options ?? {}),
  ];
  return facts.filter(([, value]) => value).map(([name, value]) =>
    el("div", { dataset: { key: name } }, el("dt", {}, name), el("dd", {}, value)));
}

export function lineageView({ plan, summary }) {
  const [earlier, later] = [plan?.options.retry_of, summary?.retried_as];
  if (access.isGuest) return later && el("p.muted", {}, "This job has been retried. Ask for a link to the new one.");
  return [
    typeof earlier === "string" && el("p.muted", {}, "This is a retry of ", jobLink(earlier), "."),
    later && el("p.notice.running", {}, "This job was retried as ", jobLink(later), "."),
  ];
}
