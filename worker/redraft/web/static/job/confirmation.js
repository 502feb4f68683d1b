// An agent's question. It can be answered only while its session says that it is still open.

import { access } from "../lib/access.js";
import { call } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { el, update } from "../lib/dom.js";
import { jobPage } from "../lib/links.js";
import { poll } from "../lib/polling.js";
import { randomId } from "../lib/storage.js";

export function confirmationView({ plan, result: { pending } }, signal) {
  const { session } = plan.options;
  const node = el("div.row");
  if (access.isGuest || !session) return node;
  const jobId = randomId(); // So that an answer whose reply was lost is not given twice.
  const answer = (confirm) => async () => {
    const body = { kind: "agent", job_id: jobId, session, confirm, pending_id: pending.id, stream: true };
    location.hash = jobPage((await call("jobs", { body })).job_id);
  };
  const note = (text) => el("p.muted", {}, text);
  const choices = ({ answer: report, problem }) => {
    if (problem?.code === "not_found") return note("Its conversation is gone, so it can no longer be answered.");
    if (problem) return note(`It is not known whether this is still open. ${problem.message}`);
    if (report.pending?.id !== pending.id) return note("This has been answered, or the conversation has moved on.");
    if (report.unfinished) return note("An answer, or a later message, has been sent and is not yet handled.");
    return [button("Approve", answer(true), "primary"), button("Reject", answer(false))];
  };
  const read = (options) => call(`sessions/${encodeURIComponent(session)}`, options);
  poll({ read, show: (last) => update(node, choices(last)), every: 2000, signal });
  return node;
}
