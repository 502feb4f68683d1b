// The addresses of the page's own views.

import { groupPath, jobPath } from "./api.js";
import { el } from "./dom.js";

export const jobPage = (id) => `#/${jobPath(id)}`;
export const jobLink = (id, text = id) => el("a", { href: jobPage(id) }, text);
export const groupLink = (name, text = name) => el("a", { href: `#/${groupPath(name)}` }, text);

export function jobsPage(filter) {
  const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value));
  return `#/jobs${query.size ? `?${query}` : ""}`;
}
