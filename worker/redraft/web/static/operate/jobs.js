// The list of jobs: filtered, paged, and retried or cancelled in bulk.

import { call, jobPath } from "../lib/api.js";
import { causeOf, waitOf } from "../lib/causes.js";
import { button, onSubmit, toast } from "../lib/controls.js";
import { badge, el, fill, labelled, setTitle } from "../lib/dom.js";
import { groupLink, jobLink, jobPage, jobsPage } from "../lib/links.js";
import { capital, count, dateTime, number, sections } from "../lib/words.js";
import { allJobs, applyTo, askToCancel, askToRetry } from "./bulk.js";
import { liveView, table } from "./parts.js";

const PAGE = 50;
const STATUSES = ["waiting", "running", "done", "failed", "cancelled", "retried"];
const ACTS_ON = { retry: ["failed", "cancelled"], cancel: ["waiting", "running"] };

function statusTabs({ status, group }) {
  const tab = (it) => el("a", { href: jobsPage({ status: it, group }), ariaCurrent: it === status ? "page" : null }, capital(it ?? "all"));
  return el("nav.row", { ariaLabel: "Status" }, [null, ...STATUSES].filter((it) => !(group && it === "retried")).map(tab));
}

function searchForm(label, verb, value, action) {
  const [input, problems] = [el("input", { value: value ?? "", type: "search" }), el("div")];
  const form = el("form.stack", {}, el("div.search", {}, labelled(label, input), el("button", {}, verb)), problems);
  return onSubmit(form, problems, () => action(input.value.trim()));
}

async function find(id) {
  if (!id) return;
  await call(jobPath(id), { query: { result: false } });
  location.hash = jobPage(id);
}

function about({ error, reason, detail, retried_as, progress }) {
  return [
    error && causeOf(error).title,
    reason && el("span", { title: detail }, waitOf(reason)),
    !reason && progress && `${capital(progress.label)}, ${sections(progress)}`,
    retried_as && el("p", {}, "Retried as ", jobLink(retried_as)),
  ];
}

// `trail` holds the cursor of each page after the first, up to this one.
function pager(filter, trail, { jobs, cursor, total }) {
  const link = (text, pages) => el("a", { href: jobsPage({ ...filter, pages: pages.join(",") }) }, text);
  const first = trail.length * PAGE;
  const last = Math.min(total, first + jobs.length);
  return el("span.row.end", {},
    el("span", {}, jobs.length ? `${number(Math.min(first + 1, last))}–${number(last)} of ${number(total)}` : count(total, "job")),
    trail.length > 0 && link("Previous", trail.slice(0, -1)),
    cursor && link("Next", [...trail, cursor]));
}

export function showJobs({ view, query, signal }) {
  const filter = Object.fromEntries(["status", "group", "error"].map((name) => [name, query.get(name) || null]));
  const { status, group, error } = filter;
  const trail = query.get("pages")?.split(",") ?? [];
  const chosen = new Set();
  let isAllChosen = false;

  async function ask(action, shown) {
    const jobs = isAllChosen ? await allJobs(filter) : shown.filter((job) => chosen.has(job.job_id));
    const ids = jobs.filter((job) => ACTS_ON[action].includes(job.status) && !job.retried_as).map((job) => job.job_id);
    const act = async (bounds) => {
      const done = await applyTo(ids, action, bounds).finally(list.refresh);
      chosen.clear();
      isAllChosen = false;
      return done;
    };
    if (!ids.length) toast(`None of the selected jobs is left to ${action}.`);
    else if (action === "retry") askToRetry(ids.length, error, act);
    else askToCancel(ids.length, act);
  }

  function draw(page, isStale) {
    const ids = page.jobs.map((job) => job.job_id);
    // A job that has left the page is no longer in view, so nothing is done to it.
    for (const id of isAllChosen ? ids : []) chosen.add(id);
    for (const id of chosen.difference(new Set(ids))) chosen.delete(id);
    const box = (ariaLabel, own) => el("input", {
      type: "checkbox", ariaLabel, checked: own.every((id) => chosen.has(id)),
      onchange({ target }) {
        for (const id of own) chosen[target.checked ? "add" : "delete"](id);
        isAllChosen = false;
        list.redraw();
      },
    });
    const row = (job) => [
      job.job_id, box(`Select ${job.job_id}`, [job.job_id]), jobLink(job.job_id), badge(job.status, isStale ? "plain" : job.status),
      about(job), job.group && groupLink(job.group), dateTime(job.at),
    ];
    const total = isAllChosen ? page.total : chosen.size;
    const actionButton = (action) => button(capital(action), () => ask(action, page.jobs), "",
      { disabled: !total || (status !== null && !ACTS_ON[action].includes(status)) });
    const chooseAll = () => ((isAllChosen = true), list.redraw());
    return [
      el("div.row", {},
        actionButton("retry"), actionButton("cancel"),
        el("span.muted", { role: "status" }, `${number(total)} selected`),
        page.total > total && button(`Select all ${number(page.total)}`, chooseAll, "", { dataset: { key: "all" } }),
        pager(filter, trail, page)),
      table([box("Select this page", ids), "Job", "Status", "Details", "Group", "Due or ended"], page.jobs.map(row), "No jobs here."),
      page.jobs.length > 10 && el("div.row", {}, pager(filter, trail, page)),
    ];
  }

  const read = (options) => call("jobs", { ...options, query: { ...filter, limit: PAGE, cursor: trail.at(-1) } });
  const list = liveView({ read, draw, every: 3000, signal });
  const title = `${status ? `${capital(status)} jobs` : "Jobs"}${group ? ` in ${group}` : ""}`;
  const inGroup = (name) => (location.hash = jobsPage({ status: status !== "retried" && status, group: name }));
  setTitle(title, trail.length > 0 && `page ${trail.length + 1}`);
  fill(view,
    el("div.row", {}, el("h1", {}, title), group && el("span.end", {}, groupLink(group, "Open the group"))),
    el("div.fields", {}, searchForm("Job id", "Find", "", find), searchForm("Group", "Filter", group, inGroup)),
    statusTabs(filter),
    error && el("p", {}, `Only this cause: ${causeOf(error).title}. `, el("a", { href: jobsPage({ status, group }) }, "Show every cause")),
    list.parts);
}
