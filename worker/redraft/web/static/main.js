// Choosing the view that the address names.

import { showCompose } from "./compose/view.js";
import { showJob } from "./job/view.js";
import { access, onTokenChange, signOut } from "./lib/access.js";
import { problemView } from "./lib/controls.js";
import { el, fill, setTitle } from "./lib/dom.js";
import { onKeys } from "./lib/keys.js";
import { showSignIn } from "./lib/signin.js";
import { local } from "./lib/storage.js";
import { showFleet } from "./operate/fleet.js";
import { showGroup } from "./operate/group.js";
import { showJobs } from "./operate/jobs.js";

const ROUTES = [
  [/^\/?$|^\/drafts\/(.+)/, showCompose],
  [/^\/jobs\/(.+)/, showJob],
  [/^\/jobs\/?$/, showJobs],
  [/^\/groups\/(.+)/, showGroup],
  [/^\/fleet$/, showFleet],
];
const PAGE_KEYS = { n: "#/", l: "#/jobs", f: "#/fleet" };

const main = document.getElementById("view");
const nav = document.querySelector("nav");
const signOutButton = document.getElementById("sign-out");
let leaving = new AbortController();

// Each view gets an element of its own, so that a late answer cannot draw over the next one.
async function open(show, name, query) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const view = el("div.view");
  fill(main, view);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  nav.hidden = access.isGuest;
  signOutButton.hidden = access.isGuest || !access.token;
  if (!access.isGuest && show !== showCompose) {
    const goes = Object.entries(PAGE_KEYS).map(([key, hash]) => [key, () => (location.hash = hash)]);
    onKeys(Object.fromEntries(goes), signal);
  }
  try {
    await show({ view, name, query, signal });
  } catch (error) {
    if (!signal.aborted) fill(view, problemView(error));
  }
}

function showNothing({ view }) {
  setTitle("No such page");
  const advice = access.isGuest ? "Ask whoever sent you the link for a new one." : "Choose one above.";
  fill(view, el("p.notice.failed", { role: "alert" }, `There is no page at this address. ${advice}`));
}

function route() {
  const [path, search] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(search);
  access.link = query.get("link");
  for (const tab of nav.children) tab.ariaCurrent = tab.hash === `#${path || "/"}` ? "page" : null;
  const [pattern, show] = ROUTES.find(([it]) => it.test(path)) ?? [];
  if (!show || (access.isGuest && show !== showJob)) return open(showNothing);
  try {
    open(show, decodeURIComponent(path.match(pattern)[1] ?? ""), query);
  } catch {
    open(showNothing); // The address has a stray percent sign.
  }
}

const root = document.documentElement;
root.style.colorScheme = local.get("theme") ?? "";
document.getElementById("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  local.set("theme", root.style.colorScheme);
};

signOutButton.onclick = signOut;
onTokenChange((reason) => {
  if (access.isGuest) return;
  if (access.token) route();
  else open((page) => showSignIn(page, reason));
});
addEventListener("hashchange", route);
route();
