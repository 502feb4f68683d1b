// Sending a draft once, and estimating what it would cost.

import { Problem, call, jobPath } from "../lib/api.js";
import { causeOf, waitOf } from "../lib/causes.js";
import { jobLink } from "../lib/links.js";
import { sentence, usageInWords } from "../lib/words.js";
import { requestOf } from "./requests.js";

// The job's id is saved with the draft first, so that a lost reply never leads to a second job.
export async function sendDraft(draft, save) {
  const request = requestOf(draft);
  save();
  const { jobId, retryOf } = draft;
  try {
    const path = retryOf ? `${jobPath(retryOf)}/resubmit` : "jobs";
    return (await call(path, { body: { job_id: jobId, ...request }, seconds: 60 })).job_id;
  } catch (error) {
    if (error.isPassing) error.message += " It is safe to send again: no job is made twice.";
    if (!["conflict", "not_found"].includes(error.code) || request.job_id) throw error;
    Object.assign(draft, { jobId: undefined, retryOf: undefined });
    save();
    const cause = retryOf ? error.message : "An earlier version of this draft did arrive.";
    const links = error.code === "conflict" && [" Or see ", jobLink(retryOf ?? jobId), "."];
    throw new Problem(`${cause} Send again to start a separate job.`, { links });
  }
}

// A dry run calls no model. It is deleted afterwards, so that it is listed nowhere.
export async function estimate(draft, tell, signal) {
  const { webhook, group, job_id, delay, ...request } = requestOf(draft);
  tell("Estimating…");
  const path = jobPath((await call("jobs", { body: { ...request, dry_run: true, retention: 60 } })).job_id);
  try {
    for (;;) {
      const { result, reason, detail } = await call(path, { query: { wait: 1 }, signal });
      if (result?.estimate) return tell(`About ${usageInWords(result.estimate)}.`);
      if (result) throw new Problem(sentence(result.error?.message ?? causeOf("expired").title));
      if (reason) tell(`${waitOf(reason)}: ${detail}.`);
    }
  } finally {
    call(path, { method: "DELETE", read: () => {} }).catch(() => {}); // Or it expires in a minute.
  }
}
