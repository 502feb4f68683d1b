// Making a new draft from a job.

import { emptyDraft, openDraft } from "../compose/drafts.js";
import { draftOf } from "../compose/requests.js";
import { call, jobPath } from "../lib/api.js";
import { formOf } from "../review/downloads.js";
import { isUnfinished } from "./status.js";

export async function editRequest({ id, plan, summary }) {
  const sent = await call(`${jobPath(id)}/request`).catch((error) => {
    if (error.code === "invalid_request") return {}; // Nothing can be read of it.
    throw error;
  });
  // An agent's retry must go on with the same message.
  const isRetry = ["failed", "cancelled"].includes(summary.status) && !summary.retried_as && sent.kind !== "agent";
  const related = { retryOf: isRetry ? id : undefined, unfinished: isUnfinished(summary) ? id : undefined };
  openDraft(draftOf(sent, { file: plan.file ?? undefined, ...related }));
}

// Only what says how to read the text comes along.
export function editResult(job, text) {
  const { plan } = job;
  const { format, file } = formOf(job, text);
  const { fields } = draftOf({ format, fields: plan.options.fields });
  const isRedacted = file?.is_redacted || plan.redacts;
  openDraft({ ...emptyDraft(), text, fields, file: file ? { ...file, is_redacted: isRedacted } : undefined });
}
