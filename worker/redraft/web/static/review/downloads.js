// Copying and downloading a text of a job, in the form in which its original came.

import { call, jobPath } from "../lib/api.js";
import { button, dialog, toast } from "../lib/controls.js";
import { el, labelled } from "../lib/dom.js";
import { findOriginal, keepOriginal } from "../lib/originals.js";
import { copy, download } from "../lib/saving.js";
import { count } from "../lib/words.js";
import { isWord, paragraphsOf } from "./word.js";

const EXTENSIONS = { markdown: "md", plain: "txt" };

// The format and the file name that go with a text of a job.
export function formOf({ plan: { format, file, steps }, original }, text) {
  const isConverted = text !== original && steps.includes("markdown") && ["html", "plain"].includes(format);
  if (!isConverted) return { format, file };
  return { format: "markdown", file: file && { ...file, name: file.name.replace(/\.[^.]*$/, ".md") } };
}

// `text` is a function, since the editor's choices change it.
export function textButtons(job, text, label = "edited") {
  const { id, plan } = job;
  const { file } = plan;
  const name = () => {
    const form = formOf(job, text());
    const [, stem = form.file?.name ?? id, own] = form.file?.name.match(/^(.*)\.(.*)$/) ?? [];
    return `${stem}.${label}.${own ?? EXTENSIONS[form.format] ?? form.format ?? "txt"}`;
  };

  async function save(request, original) {
    const read = async (response) => [await response.blob(), Number(response.headers.get("Redraft-Unedited"))];
    const form = { file: original, request: { text: text(), ...request } };
    const [content, unwritten] = await call(`${jobPath(id)}/file`, { form, read });
    download(content, name());
    if (unwritten) toast(`The edit of ${count(unwritten, "paragraph")} did not fit its links or fields, and was left out.`);
  }

  // The edit may hold a character that the original's encoding lacks.
  const saveEncoded = () => save().catch((error) => {
    if (error.code !== "invalid_request") throw error;
    const mark = ["csv", "html"].includes(plan.format) ? "\uFEFF" : ""; // Spreadsheets and browsers go by it.
    const about = el("p", {}, `${error.message} If the file names its own encoding, change that too.`);
    dialog("Download it as UTF-8?", about, "Download as UTF-8", () => download(mark + text(), name()));
  });

  const saveWord = (clean) => async () => {
    const original = await findOriginal(file.sha256);
    if (original) return save({ clean }, original);
    const picker = el("input", { type: "file", accept: ".docx", required: true });
    const reason = `The changes are written into the original ${file.name}, which this browser does not have.`;
    dialog("Choose the original", [el("p", {}, reason), labelled("Original file", picker)], "Download", async () => {
      await save({ clean }, picker.files[0]);
      await keepOriginal(file.sha256, picker.files[0]);
    });
  };

  if (!isWord(file)) {
    return [button("Copy", () => copy(text())), button("Download", () => (file ? saveEncoded() : download(text(), name())))];
  }
  const mayTrack = !(plan.redacts || file.is_redacted); // A tracked change keeps what it removes.
  return [
    button("Copy", () => copy(paragraphsOf(text()))),
    button("Download", saveWord(true)),
    mayTrack && button("Download with tracked changes", saveWord(false)),
  ];
}
