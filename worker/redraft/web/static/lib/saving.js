// Handing a text or a file to the user.

import { toast } from "./controls.js";
import { el } from "./dom.js";

// The clipboard API is missing on a page that came without TLS. The copy command works on any.
export function copy(text) {
  let isCopied = false;
  const oncopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    isCopied = true;
  };
  // Safari copies only where something is selected.
  const focused = document.activeElement;
  const decoy = el("textarea.unseen", { value: " ", readOnly: true, oncopy });
  (document.querySelector("dialog") ?? document.body).append(decoy);
  decoy.focus({ preventScroll: true });
  decoy.select();
  document.execCommand("copy");
  decoy.remove();
  focused.focus({ preventScroll: true });
  toast(isCopied ? "Copied." : "This browser lets no page copy. Select the text, and copy it yourself.");
}

export function download(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
