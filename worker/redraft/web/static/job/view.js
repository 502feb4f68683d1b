// One job: where it stands, then its result, and then how it got there.

import { access } from "../lib/access.js";
import { call, jobPath } from "../lib/api.js";
import { button, problemView } from "../lib/controls.js";
import { badge, el, fill, holdFocus, setTitle, update } from "../lib/dom.js";
import { poll } from "../lib/polling.js";
import { copy } from "../lib/saving.js";
import { textView } from "../review/prose.js";
import { Review } from "../review/view.js";
import { editRequest, editResult } from "./again.js";
import { confirmationView } from "./confirmation.js";
import { loadInto } from "./diffs.js";
import { followEvents } from "./events.js";
import { factsView, lineageView } from "./facts.js";
import { failureView } from "./failure.js";
import { share } from "./share.js";
import { isUnfinished, progressBar, standing } from "./status.js";
import { Timeline } from "./timeline.js";

export function showJob({ view, name, signal }) {
  fill(view, new JobView(name, signal).parts);
}

class JobView {
  #head = el("div.row.head");
  #status = el("div.status");
  #notices = el("div.stack");
  #facts = el("dl.facts");
  #outcome = el("div.stack");
  #settled = new AbortController();

  constructor(id, signal) {
    // What is known of the job. `plan` and `summary` are asked for, and the rest comes in events.
    this.job = { id, revisions: 0 };
    this.signal = signal;
    this.timeline = new Timeline(this.job, signal);
    this.parts = [this.#head, this.#status, this.#notices, this.#facts, this.#outcome, this.timeline.node];
    const read = (options) => this.#read(options);
    const show = (last) => this.#hear(last);
    this.refresh = poll({ read, show, every: 1000, signal: AbortSignal.any([signal, this.#settled.signal]) });
    this.#draw();
  }

  async #read(options) {
    const { job } = this;
    const path = jobPath(job.id);
    // A pipeline is fixed only when the job starts, so the plan is read once more then.
    const isPlanDue = !job.plan || (job.hasStarted && !this.isPlanFinal);
    const hadStarted = job.hasStarted;
    const [summary, plan] = await Promise.all([
      call(path, { ...options, query: { result: false } }),
      isPlanDue ? call(`${path}/plan`, options) : job.plan,
    ]);
    job.plan = plan;
    this.isPlanFinal ||= hadStarted || !plan.options.pipeline;
    return summary;
  }

  #hear({ answer: summary, at, problem }) {
    const { job, signal } = this;
    Object.assign(job, { summary, heardAt: at, problem });
    if (summary) {
      const isOver = !isUnfinished(summary);
      // Closed before it is filled, or its diffs would be fetched ahead of the result.
      if (!this.sayOver && summary.status === "done") this.timeline.node.open = false;
      const onProblem = (problem) => (this.eventsProblem = problem);
      this.sayOver ??= followEvents(job.id, { onEvent: (event) => this.#take(event), onProblem, isOver, signal });
      if (isOver) this.sayOver();
    }
    // A job that failed may yet be retried elsewhere.
    if (job.result?.status === "done" || job.summary?.retried_as || problem?.code === "forbidden") this.#settled.abort();
    this.#draw();
  }

  #take(event) {
    const { job } = this;
    if (event.type === "started") {
      const text = event.request.text ?? event.request.state?.text;
      Object.assign(job, { hasStarted: true, original: typeof text === "string" ? text : undefined });
    }
    this.timeline.take(event);
    if (event.type === "revision") job.revisions = event.n;
    if (event.type === "review") job.lastVerdict = event;
    if (event.type === "finished") {
      Object.assign(job, { result: event.result, endedAt: event.at });
      this.#showOutcome();
    }
    if (event.type !== "delta" && event.type !== "retry") this.refresh();
    if (["revision", "review", "finished"].includes(event.type)) this.#draw();
  }

  #showOutcome() {
    const { job, signal } = this;
    const { result, lastVerdict } = job;
    if (result.status !== "done") return fill(this.#outcome, (this.failure = failureView(job)).node);
    const review = el("div");
    const reply = result.history && el("section.stack.reply", {},
      el("div.row", {}, el("h2", {}, "Reply"), button("Copy", () => copy(result.text), "end")),
      textView(result.text ?? "", Infinity),
      result.pending && confirmationView(job, signal));
    const objection = result.approved === false && el("div.notice.waiting", {},
      el("strong", {}, "The review did not approve this text. It last said:"),
      el("p.remark.clamped", { tabIndex: 0 }, lastVerdict?.feedback));
    fill(this.#outcome, objection, reply, review);
    // An agent's text can be reviewed if it was sent one, and changed it.
    const isReviewed = !result.estimate && (!result.history || (job.revisions > 0 && job.original !== undefined));
    this.timeline.node.open = !isReviewed || this.timeline.node.contains(document.activeElement);
    if (!isReviewed) return;
    loadInto(review, "the result", async () => {
      this.review = new Review(job, await call(`${jobPath(job.id)}/proof`, { signal }), signal);
      this.#draw();
      return this.review.node;
    });
  }

  #controls() {
    const { job, review } = this;
    return !access.isGuest && job.summary && [
      review && button("Edit the result", () => editResult(job, review.text())),
      button("Edit and send again", () => editRequest(job)),
      button("Share", () => share(job.id)),
    ];
  }

  #draw() {
    const { job } = this;
    const { id, summary, result } = job;
    const problem = job.problem ?? this.eventsProblem;
    const isGone = problem?.code === "not_found";
    const { word, tone, text } = standing(job);
    const isOpen = !result && !isGone && summary && isUnfinished(summary);
    const cancel = async () => (await call(`${jobPath(id)}/cancel`, { body: {}, seconds: 20 }), this.refresh());
    setTitle(word, job.plan?.file?.name, id);
    update(this.#head, el("h1", {}, id), el("span.row.end", {}, !isGone && this.#controls()));
    update(this.#status,
      el("span.row", { role: "status" }, badge(word, tone), el("span", {}, text)), progressBar(job),
      isOpen && !access.isGuest && button("Cancel", cancel, "end"));
    this.#status.classList.toggle("pinned", !result);
    this.#status.hidden = !summary && Boolean(problem) && !problem.isPassing;
    // A result stays true through an outage.
    const trouble = problem && !(result && problem.isPassing) && problemView(problem, problem.isPassing && " Trying again…");
    update(this.#notices, trouble, lineageView(job));
    update(this.#facts, factsView(job));
    if (this.failure && (summary?.retried_as || isGone)) {
      if (this.failure.next.contains(document.activeElement)) holdFocus(this.failure.node);
      this.failure.next.hidden = true;
    }
  }
}
