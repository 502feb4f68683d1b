// A job that failed or was cancelled: what happened, and what can be done.

import { access } from "../lib/access.js";
import { call, jobPath } from "../lib/api.js";
import { boundFields } from "../lib/bounds.js";
import { causeOf } from "../lib/causes.js";
import { onSubmit, technical } from "../lib/controls.js";
import { el } from "../lib/dom.js";
import { jobPage } from "../lib/links.js";
import { sentence } from "../lib/words.js";

const CANCELLED = { title: "It was cancelled", advice: "Retry to go on from where it stopped." };

// Twice the bound, and more where that would be too little to finish. A pass over a text, in and
// out, usually takes fewer tokens than the text has characters.
function raised(code, { plan, result: { usage }, original = "" }) {
  const passes = plan.steps.length + 2 * (plan.refine?.max_depth ?? 0);
  const tokens = 2 * (usage.input_tokens + usage.output_tokens) + Math.max(1, passes) * (original.length + 5000);
  const least = { token_budget: Math.ceil(tokens / 1000) * 1000, max_cost: 0.05, timeout: 300, deadline: 3600 };
  return Object.hasOwn(least, code) ? { [code]: Math.max(least[code], 2 * (plan.bounds[code] ?? 0)) } : {};
}

function retryForm(job, code) {
  const without = job.plan.options.kind === "agent" ? ["partial"] : [];
  const bounds = boundFields(code, { now: job.plan.bounds, suggested: raised(code, job), without });
  const problems = el("div");
  const form = el("form.stack", {},
    bounds.node, problems,
    el("div.row", {}, el("button.primary", {}, "Retry"), el("span.muted", {}, "Replies that were paid for are used again.")));
  return onSubmit(form, problems, async () => {
    location.hash = jobPage((await call(`${jobPath(job.id)}/retry`, { body: bounds.read() })).job_id);
  });
}

// Gives the panel, and the part of it that is to go once the job has a successor.
export function failureView(job) {
  const { error, status } = job.result;
  const { title, advice } = error ? causeOf(error.code) : CANCELLED;
  const breach = ({ reason, place }) => el("li", { dir: "auto" }, sentence(place ? `At ${place}: ${reason}` : reason));
  const isRefused = error?.code === "invalid_request"; // Then the message is about the user's own input.
  const mayRetry = !access.isGuest && !isRefused && error?.code !== "expired";
  const next = el("div.stack", {},
    el("p", {}, access.isGuest ? "Whoever shared this link can send it again." : advice),
    mayRetry && retryForm(job, error?.code));
  const node = el(`section.card.stack.failure.${status}`, {},
    el("h2", {}, title),
    error?.breaches && el("ul", {}, error.breaches.map(breach)),
    !access.isGuest && isRefused && el("p", {}, sentence(error.message)),
    next,
    !access.isGuest && !isRefused && technical(error?.message));
  return { node, next };
}
