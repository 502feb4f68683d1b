// Making a read-only link to a job.

import { call, jobPath } from "../lib/api.js";
import { button, dialog, problemView } from "../lib/controls.js";
import { el, fill, labelled, select } from "../lib/dom.js";
import { copy } from "../lib/saving.js";
import { dateTime } from "../lib/words.js";

export async function share(id) {
  const address = el("input", { readOnly: true, onfocus: () => address.select() });
  const lifetime = select({ 3600: "An hour", 86400: "A day", 604800: "A week" });
  const about = el("div.muted");
  const mint = async () => {
    address.value = "";
    const { page, expires_at } = await call(`${jobPath(id)}/link`, { body: { expires_in: Number(lifetime.value) } });
    address.value = new URL(page.slice(1), location.href);
    fill(about, `Until ${dateTime(expires_at)}, anyone who has it can read this job, its original and its options. Your choices among the changes stay in this browser.`);
  };
  lifetime.onchange = () => mint().catch((error) => fill(about, problemView(error)));
  await mint();
  const copyButton = el("div.row", {}, button("Copy the link", async () => (address.value || (await mint()), copy(address.value)), "primary"));
  dialog("Share this job", [labelled("Link", address), labelled("It lasts for", lifetime), about, copyButton]);
}
