// The part of the form that holds the text: typed, pasted, or read from a file.

import { call } from "../lib/api.js";
import { button, dialog, problemView } from "../lib/controls.js";
import { el, fill, labelled, select } from "../lib/dom.js";
import { keepOriginal } from "../lib/originals.js";
import { isWord, paragraphsOf } from "../review/word.js";

const ENCODINGS = {
  "windows-1252": "Western European (Windows-1252)",
  "windows-1250": "Central European (Windows-1250)",
  "windows-1251": "Cyrillic (Windows-1251)",
  "windows-1253": "Greek (Windows-1253)",
  "windows-1254": "Turkish (Windows-1254)",
  "windows-1255": "Hebrew (Windows-1255)",
  "windows-1256": "Arabic (Windows-1256)",
  macintosh: "Mac Roman",
  shift_jis: "Japanese (Shift JIS)",
  gb18030: "Chinese, simplified (GB18030)",
  big5: "Chinese, traditional (Big5)",
  "euc-kr": "Korean (EUC-KR)",
  "utf-16le": "UTF-16, little-endian",
  "utf-16be": "UTF-16, big-endian",
};

// `redraw` is called when a file has come or gone, since that changes other fields too.
export function sourcePart(draft, changed, redraw) {
  const problems = el("div");
  const picker = el("input", { type: "file", hidden: true, onchange: () => offer(picker.files[0]) });

  async function load(file, encoding) {
    const opened = await call("files", { form: { file, request: { name: file.name, encoding } } });
    if (isWord(opened.file)) await keepOriginal(opened.file.sha256, file);
    const { format, ...source } = opened;
    Object.assign(draft, source);
    Object.assign(draft.fields, { format, fields: "" });
    redraw();
  }

  async function open(file) {
    fill(problems, el("p.muted", { role: "status" }, `Reading ${file.name}…`));
    try {
      await load(file);
    } catch (error) {
      const isEncoded = error.code === "unknown_encoding";
      fill(problems, !isEncoded && problemView(error));
      const choice = select(ENCODINGS);
      const body = [el("p", {}, error.message), labelled("Encoding", choice)];
      if (isEncoded) dialog("Which encoding is it in?", body, "Open", () => load(file, choice.value));
    }
  }

  function offer(file) {
    picker.value = "";
    if (!file) return;
    if (!draft.text.trim()) return open(file);
    const question = el("p", {}, `${file.name} will take the place of the text that is in the form.`);
    dialog("Replace the text?", question, "Replace", () => void open(file));
  }

  function removeFile() {
    Object.assign(draft, { text: "", file: undefined, columns: [] });
    Object.assign(draft.fields, { format: "", fields: "" });
    redraw();
  }

  const fileControls = !draft.isMessage && el("span.row.end", {},
    draft.file && [el("span.filename", {}, draft.file.name), button("Remove file", removeFile)],
    button("Open a file…", () => picker.click()), picker);
  const label = el("label.field", { htmlFor: "text" }, el("span", {}, draft.isMessage ? "Message" : "Text"));
  const part = el("div.stack.sheet", {}, el("div.row", {}, label, fileControls), problems, textArea(draft, changed));
  part.ondragover = part.ondrop = (event) => {
    if (draft.isMessage || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") offer(event.dataTransfer.files[0]);
  };
  return part;
}

function textArea(draft, changed) {
  const area = el("textarea.paper", { id: "text", dir: "auto", placeholder: "Paste a text, or drop a file here…" });
  if (isWord(draft.file)) return Object.assign(area, { value: paragraphsOf(draft.text), readOnly: true });
  area.value = draft.text;
  area.oninput = () => ((draft.text = withLineEndsOf(draft.text, area.value)), changed());
  return area;
}

// A text area knows only one kind of line end. The lines above an edit are matched with the old ones
// from the top, and the others from the bottom.
function withLineEndsOf(old, typed) {
  if (!old.includes("\r")) return typed;
  const [was, ends, now] = [old.split(/\r\n?|\n/), old.match(/\r\n?|\n/g), typed.split("\n")];
  const edited = now.findIndex((line, n) => line !== was[n]);
  const endOf = (n) => ends[n < edited ? n : Math.max(edited, n + was.length - now.length)] ?? ends.at(-1);
  return now.map((line, n) => (n < now.length - 1 ? line + endOf(n) : line)).join("");
}
