// From a draft to a request, and back. Whatever a request holds is in view in its draft.

import { Problem } from "../lib/api.js";
import { emptyDraft } from "./drafts.js";
import { FIELDS, placeOf } from "./fields.js";

const isTable = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isEmpty = (value) => value == null || (typeof value === "object" && !Object.keys(value).length);

function otherFields(draft) {
  try {
    const fields = JSON.parse(draft.other.trim() || "{}");
    if (isTable(fields)) return fields;
  } catch {}
  throw new Problem("“Other fields” must be a JSON object, such as {\"group\": \"blog\"}.");
}

export function requestOf(draft) {
  const request = { priority: "high", ...otherFields(draft) };
  for (const [path, text] of Object.entries(draft.fields)) {
    if (text.trim()) Reflect.set(...placeOf(request, path), FIELDS[path].read(text));
  }
  if (draft.isMessage) return { ...request, kind: "agent", message: draft.text || undefined };
  if (!draft.text.trim()) throw new Problem("Paste a text, or open a file.");
  const steps = [...draft.steps, draft.instruction.trim()].filter(Boolean);
  if (!steps.length && !draft.refines && !request.pipeline) throw new Problem("Add a step, or tick Refine.");
  if (draft.file) request.metadata = { ...request.metadata, redraft_file: draft.file };
  if (draft.fields.format === "csv" && !request.fields && !request.pipeline) throw new Problem("Choose the columns to edit.");
  return {
    ...request,
    text: draft.text,
    steps: steps.length ? steps : request.steps,
    refine: draft.refines ? request.refine ?? {} : undefined,
  };
}

// `job` gives the `file` that the text came from, and the job's id as `retryOf` or `unfinished`.
export function draftOf(sent, job = {}) {
  const { kind, text, message, steps, retry_of, traceparent, dry_run, confirm, pending_id, ...rest } = asFold(structuredClone(sent));
  const draft = { ...emptyDraft(), ...job, isMessage: kind === "agent", refines: Boolean(rest.refine) };
  draft.text = [text, message].find((it) => typeof it === "string") ?? "";
  draft.steps = [steps ?? []].flat();
  if (job.file) delete rest.metadata.redraft_file;
  for (const [path, field] of draft.isMessage ? [] : Object.entries(FIELDS)) {
    const [table, name] = placeOf(rest, path);
    if (!isEmpty(table[name]) && survives(field, table[name])) {
      draft.fields[path] = field.show(table[name]);
      delete table[name];
    }
  }
  // An empty list takes the place of a pipeline's.
  if (steps?.length === 0) rest.steps = steps;
  const left = Object.entries(rest).filter(([, value]) => !isEmpty(value) || (sent.pipeline && Array.isArray(value)));
  draft.other = left.length ? JSON.stringify(Object.fromEntries(left), null, 1) : "";
  return draft;
}

// A term with a comma in it cannot stand in a list of terms, so it stays among the other fields.
function survives({ show, read }, value) {
  try {
    return JSON.stringify(read(show(value))) === JSON.stringify(value);
  } catch {
    return false;
  }
}

// A refine is a fold of no steps.
function asFold(request) {
  if (request.kind !== "refine") return request;
  const { criteria, max_depth, review_model: model, ...rest } = request;
  const stage = Object.entries({ criteria, max_depth, model }).filter(([, value]) => value != null);
  return { ...rest, refine: Object.fromEntries(stage) };
}
