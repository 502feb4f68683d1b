// The fleet at a glance: its queues, models, workers and webhooks.

import { call } from "../lib/api.js";
import { badge, el, fill, setTitle } from "../lib/dom.js";
import { jobsPage } from "../lib/links.js";
import { dateTime, dollars, duration, number, sentence } from "../lib/words.js";
import { figures, liveView, section, table } from "./parts.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const reasonsView = (reasons) => [...new Set(reasons)].map((reason) => el("p.muted", {}, sentence(reason)));

function queueRow([priority, { waiting, deferred, held, oldest_wait }]) {
  return [priority, priority, ...[waiting, deferred, held].map(number), waiting ? duration(oldest_wait) : "–"];
}

function modelState(name, { workers, limiters }) {
  const serving = workers.filter((worker) => worker.models.includes(name));
  const down = serving.filter((worker) => Object.hasOwn(worker.paused, name));
  const heldUntil = limiters[name]?.held_until;
  if (!serving.length) return ["no worker has it", "plain"];
  if (down.length) {
    const standIns = down.filter((it) => it.stand_ins[name]).map((it) => `its calls go to ${it.stand_ins[name]}`);
    const word = down.length < serving.length ? `paused on ${down.length} of ${serving.length} workers` : "paused";
    return [word, "failed", ...down.map((it) => it.paused[name]), ...standIns];
  }
  if (heldUntil) return ["rate limited", "waiting", `held until ${dateTime(heldUntil)}`];
  return serving.some((worker) => worker.at_limit.includes(name)) ? ["at its limit", "waiting"] : ["ok", "done"];
}

function workerState({ draining, paused, waiting }) {
  if (waiting) return ["paused", "failed", waiting];
  if (draining) return ["draining", "waiting"];
  const down = Object.keys(paused);
  return down.length ? ["paused", "failed", `It does not call ${down.join(", ")}`] : ["ok", "done"];
}

function fleetView({ fleet, failed }, isStale) {
  const state = ([word, tone, ...reasons]) => (isStale ? badge("unknown", "plain") : [badge(word, tone), reasonsView(reasons)]);
  const modelRow = (name) => {
    const { rpm, tpm } = fleet.limiters[name] ?? {};
    const pace = [rpm && `${number(rpm)} requests`, tpm && `${number(tpm)} tokens`].filter(Boolean).join(", ");
    const spent = fleet.cost_today[name];
    return [name, name, state(modelState(name, fleet)), spent === null ? "price unknown" : dollars(spent ?? 0), pace || "none met"];
  };
  const workerRow = (worker) => {
    const { id, running, slots } = worker;
    return [id, id, state(workerState(worker)), [el("progress", { value: running, max: slots }), ` ${running} of ${slots}`]];
  };
  const webhookRow = ([name, { pending, failing, given_up, last_error }]) =>
    [name, name, ...[pending, failing, given_up].map(number), last_error ?? "–"];
  const listed = (status, value) => el("a", { href: jobsPage({ status }), dataset: { key: status } }, number(value));
  const models = [...new Set([...Object.keys(fleet.limiters), ...Object.keys(fleet.cost_today)])].sort();
  const webhooks = Object.entries(fleet.webhooks).sort().map(webhookRow);
  const noWorker = "No worker is running, so every job waits. Start one with: redraft worker";
  return [
    !fleet.workers.length && !isStale && el("p.notice.failed", { role: "alert" }, noWorker),
    figures({
      "Waiting": listed("waiting", sum([...Object.values(fleet.waiting), fleet.deferred, fleet.held])),
      "With a worker": listed("running", fleet.running),
      "Failed, not retried": listed("failed", failed.total),
      "Ended in the last minute": number(fleet.finished_last_minute),
    }),
    section("Queues", table(["Priority", "Due", "Not due yet", "Held back", "Oldest wait"], Object.entries(fleet.queues).map(queueRow))),
    section("Models", table(["Model", "State", "Spent since midnight UTC", "Limit a minute"], models.map(modelRow), "No model is in use.")),
    section("Workers", table(["Worker", "State", "Slots in use"], fleet.workers.map(workerRow), "None.")),
    webhooks.length > 0 && section("Webhooks", table(["Webhook", "To deliver", "Failing", "Given up", "Last error"], webhooks)),
  ];
}

export function showFleet({ view, signal }) {
  const read = async (options) => {
    const failures = { ...options, query: { status: "failed", limit: 1 } };
    const [fleet, failed] = await Promise.all([call("status", options), call("jobs", failures)]);
    return { fleet, failed };
  };
  setTitle("Fleet");
  fill(view, el("h1", {}, "Fleet"), liveView({ read, draw: fleetView, signal }).parts);
}
