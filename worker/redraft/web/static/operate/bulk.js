// Asking before many jobs are retried or cancelled, and saying how many were.

import { call } from "../lib/api.js";
import { boundFields } from "../lib/bounds.js";
import { dialog, toast } from "../lib/controls.js";
import { el } from "../lib/dom.js";
import { count } from "../lib/words.js";

const AT_ONCE = 1000;

// `retry` takes the bounds and gives how many it retried. `code` is the jobs' error, if they share one.
export function askToRetry(total, code, retry) {
  const bounds = boundFields(code);
  const about = "Each runs again under a new id. Replies that were paid for are used again.";
  dialog(`Retry ${count(total, "job")}?`, [el("p", {}, about), bounds.node], "Retry", async () =>
    report("Retried", await retry(bounds.read()), total, "cannot be retried, or already had been"));
}

export function askToCancel(total, cancel) {
  const about = el("p", {}, "Each stops now. A cancelled job can be retried later.");
  dialog(`Cancel ${count(total, "job")}?`, about, `Cancel ${count(total, "job")}`, async () =>
    report("Cancelled", await cancel(), total, "had already ended"));
}

function report(verb, done, total, excuse) {
  toast(`${verb} ${count(done, "job")}.${done < total ? ` The rest ${excuse}.` : ""}`);
}

// They are all listed before the question, so that the answer covers no job that comes later.
export async function allJobs(filter) {
  const jobs = [];
  for (let cursor; cursor !== null; ) {
    const page = await call("jobs", { query: { ...filter, cursor, limit: AT_ONCE } });
    jobs.push(...page.jobs);
    cursor = page.cursor;
  }
  return jobs;
}

// `action` is "retry" or "cancel". Gives how many jobs it took effect on.
export async function applyTo(ids, action, bounds) {
  let total = 0;
  for (let first = 0; first < ids.length; first += AT_ONCE) {
    const body = { job_ids: ids.slice(first, first + AT_ONCE), ...bounds };
    const { retried, cancelled } = await call(`batches/${action}`, { body });
    total += retried ?? cancelled;
  }
  return total;
}
