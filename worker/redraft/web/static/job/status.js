// The line that says where a job stands. It says only what the server has just confirmed.

import { access } from "../lib/access.js";
import { waitOf } from "../lib/causes.js";
import { el } from "../lib/dom.js";
import { capital, dateTime, sections, sentence } from "../lib/words.js";

const ENDINGS = {
  approved: ["approved", "done", "The review approved this text."],
  max_depth: ["not approved", "waiting", "It reached its limit of revisions, and the last review still asked for changes."],
  converged: ["not approved", "waiting", "The model kept writing the same draft, and the review had asked for changes."],
  needs_confirmation: ["done", "done", "It stopped to ask for a confirmation."],
  dry_run: ["estimate", "plain", "This was a dry run, so nothing was edited."],
};

// Gives the `word` for the job's badge, its `tone`, and the `text` beside it.
export function standing(job) {
  const { result, summary, problem, heardAt } = job;
  if (result) return ending(result);
  if (summary && !isUnfinished(summary)) return { word: summary.status, tone: "plain", text: "Fetching the result…" };
  if (problem) {
    const last = summary && `It was ${summary.status} on ${dateTime(heardAt)}.`;
    return { word: "unknown", tone: "plain", text: last ?? "The job could not be looked up." };
  }
  if (!summary) return { word: "loading", tone: "plain" };
  const stage = stageOf(job);
  if (summary.status === "running") return { word: "running", tone: "running", text: stage ?? "Working…" };
  const { reason, detail, until } = summary;
  const why = !access.isGuest && ["worker", "outage"].includes(reason) ? `: ${detail}` : "";
  const wait = sentence(`${waitOf(reason)}${until ? `, until ${dateTime(until)}` : ""}${why}`);
  return { word: "waiting", tone: "waiting", text: [wait, job.hasStarted && stage].filter(Boolean).join(" ") };
}

export const isUnfinished = ({ status }) => ["waiting", "running"].includes(status);

function ending({ status, stop_reason, unedited, history }) {
  if (status !== "done") return { word: status, tone: status };
  if (history && stop_reason === "max_depth") {
    return { word: "stopped", tone: "waiting", text: "It reached its limit of turns before it had finished." };
  }
  const [word, tone, text] = ENDINGS[stop_reason] ?? ["done", "done"];
  if (!unedited || tone !== "done") return { word, tone, text };
  return { word: `${word}, in part`, tone: "waiting", text: [text, "Some of it was left unedited."].filter(Boolean).join(" ") };
}

function stageOf({ plan, summary: { progress }, revisions, lastVerdict }) {
  if (!plan?.steps.length && !plan?.refine) return undefined;
  const step = Number(progress?.label.match(/^step (\d+)/)?.[1] ?? revisions + 1);
  const drafts = revisions - plan.steps.length;
  let stage = `step ${Math.min(step, plan.steps.length)} of ${plan.steps.length}`;
  if (step > plan.steps.length && plan.refine) {
    const isRevising = lastVerdict?.n === revisions && !lastVerdict.approved;
    stage = isRevising ? `refining: revision ${drafts + 1} of at most ${plan.refine.max_depth}` : `refining: review ${drafts + 1}`;
  }
  return capital(stage) + (progress ? `, ${sections(progress)}` : "");
}

export function progressBar({ result, summary, problem }) {
  const progress = !result && !problem && summary?.progress;
  return progress && el("progress", { value: progress.done, max: progress.total, ariaLabel: "Sections edited" });
}
