// One group: its progress, spend, cap and failures, and what an operator does to all of its jobs.

import { call, groupPath } from "../lib/api.js";
import { causeOf } from "../lib/causes.js";
import { button, dialog, toast } from "../lib/controls.js";
import { el, fill, labelled, setTitle } from "../lib/dom.js";
import { jobsPage } from "../lib/links.js";
import { download } from "../lib/saving.js";
import { count, dollars, number } from "../lib/words.js";
import { askToCancel, askToRetry } from "./bulk.js";
import { figures, liveView, section, table } from "./parts.js";

const CAUSES_LAST = 30_000;

function capDialog({ token_cap, cost_cap }, change) {
  const before = { tokens: token_cap, cost: cost_cap };
  const input = (name, step) => el("input", { type: "number", min: 0, step, value: before[name] ?? "", placeholder: "No cap" });
  const inputs = { tokens: input("tokens", 1), cost: input("cost", "any") };
  const about = el("p", {}, "At a cap, the group’s jobs wait until it is raised. Empty a field to lift its cap.");
  dialog("Change the cap", [about, labelled("Tokens", inputs.tokens), labelled("Dollars", inputs.cost)], "Save", async () => {
    const caps = Object.entries(inputs).map(([name, it]) => [name, it.value === "" ? null : it.valueAsNumber]);
    const changed = caps.filter(([name, cap]) => cap !== before[name]);
    if (changed.length) await change(Object.fromEntries(changed));
  });
}

function spendView({ tokens, token_cap, cost, cost_cap }) {
  const row = (name, spent, cap, shown) => [
    name, name, spent === null ? "price unknown" : shown(spent),
    cap === null ? "none" : [el("progress", { value: cap ? spent ?? 0 : 1, max: cap || 1 }), ` ${shown(cap)}`],
  ];
  return table(["Unit", "Spent", "Cap"], [row("Dollars", cost, cost_cap, dollars), row("Tokens", tokens, token_cap, number)]);
}

// The lines for missing results come last, and each is shorter than this.
const MAX_MISSING_LINE_BYTES = 4096;

async function hasMissingResults(blob) {
  const lastLine = (await blob.slice(-MAX_MISSING_LINE_BYTES).text()).trimEnd().split("\n").at(-1);
  try {
    return JSON.parse(lastLine).status === "missing";
  } catch {
    return false; // The end of a long result.
  }
}

export function showGroup({ view, name, signal }) {
  const path = groupPath(name);
  let causes = {};

  // Counting the causes reads every failed job, so it is done only when they may have changed.
  async function read(options) {
    const [counts, fleet] = await Promise.all([call(path, options), call("status", options)]);
    if (counts.failed !== causes.failed || Date.now() - causes.at > CAUSES_LAST) {
      causes = { failed: counts.failed, at: Date.now(), counts: await call(`${path}/failures`, options) };
    }
    return { counts, failures: causes.counts, hasWorkers: fleet.workers.length > 0 };
  }

  const change = (action, options) => call(`${path}/${action}`, options).finally(() => ((causes = {}), live.refresh()));
  const retry = (total, code) => () =>
    askToRetry(total, code, async (body) => (await change("retry", { body, query: { code } })).retried);
  const cancel = (total) => () => askToCancel(total, async () => (await change("cancel", { body: {} })).cancelled);
  const exportResults = async (unfinished) => {
    const blob = await call(`${path}/results`, { read: (response) => response.blob() });
    download(blob, `${name}.jsonl`);
    const warnings = [
      unfinished > 0 && `The export lacks ${count(unfinished, "unfinished job")}.`,
      (await hasMissingResults(blob)) && "Some results are no longer stored. The last lines of the export say which.",
    ].filter(Boolean);
    if (warnings.length) toast(warnings.join(" "));
  };
  const listed = (filter, text) => el("a", { href: jobsPage({ ...filter, group: name }), dataset: { key: "list" } }, text);

  function draw({ counts, failures, hasWorkers }) {
    const { unfinished, done, failed, cancelled, tokens, token_cap, cost, cost_cap } = counts;
    const total = unfinished + done + failed + cancelled;
    const isCapped = tokens >= (token_cap ?? Infinity) || (cost ?? 0) >= (cost_cap ?? Infinity);
    const causeRow = ([error, jobs]) => {
      const { title, advice } = causeOf(error);
      const action = button("Retry these", retry(jobs, error));
      return [error, [title, el("p.muted", {}, advice)], listed({ status: "failed", error }, count(jobs, "job")), action];
    };
    const hindrance = isCapped ? "The group has reached its cap. Its jobs wait until the cap is raised."
      : unfinished > 0 && !hasWorkers && "No worker is running, so its jobs wait.";
    return [
      hindrance && el("p.notice.waiting", { role: "status" }, hindrance),
      counts.expired > 0 && el("p.notice", { dataset: { key: "expired" } },
        `${count(counts.expired, "job")} can no longer be listed or exported, because the retention has ended.`),
      el("div.row", { dataset: { key: "progress" } },
        total ? `${number(total - unfinished)} of ${count(total, "job")} ended` : "This group has no jobs. Check its name.",
        total > 0 && el("progress.wide", { value: total - unfinished, max: total, ariaLabel: "Jobs ended" })),
      figures({
        Unfinished: listed({}, number(unfinished)),
        Done: listed({ status: "done" }, number(done)),
        Failed: listed({ status: "failed" }, number(failed)),
        Cancelled: listed({ status: "cancelled" }, number(cancelled)),
      }),
      el("div.row", { dataset: { key: "actions" } },
        button("Change the cap", () => capDialog(counts, (body) => change("cap", { method: "PUT", body }))),
        button("Retry the failed", retry(failed), "", { disabled: !failed }),
        button("Retry the cancelled", retry(cancelled, "cancelled"), "", { disabled: !cancelled }),
        button("Cancel the unfinished", cancel(unfinished), "", { disabled: !unfinished }),
        button("Export the results", () => exportResults(unfinished), "", { disabled: total === unfinished })),
      section("Spend", spendView(counts)),
      section("Failures by cause", table(["Cause", "Jobs", ""], Object.entries(failures).map(causeRow), "None.")),
    ];
  }

  const live = liveView({ read, draw, signal });
  setTitle(`Group ${name}`);
  fill(view, el("h1", {}, "Group ", el("bdi", {}, name)), live.parts);
}
