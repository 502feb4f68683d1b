// Calls to the server. Whatever goes wrong with one becomes a Problem, in words for the user.

import { access, forgetToken } from "./access.js";
import { sentence } from "./words.js";

const UNREACHABLE = "The redraft server cannot be reached. Check your connection.";
const OLD_LINK = "This link has expired, or is not valid. Ask whoever sent it for a new one.";

export class Problem extends Error {
  // `code` is the server's own. Without one, or with `unavailable`, trying again may help.
  constructor(message, { code, detail, links } = {}) {
    super(message);
    Object.assign(this, { code, detail, links, isPassing: !code || code === "unavailable" });
  }
}

async function problemIn(response) {
  const { code, message } = (await response.json().catch(() => null))?.error ?? {};
  if (typeof code !== "string" || typeof message !== "string") {
    return new Problem(`The server, or a proxy before it, is not working (HTTP ${response.status}). Try again soon.`);
  }
  if (access.isGuest && code === "forbidden") return new Problem(OLD_LINK, { code });
  if (code !== "unavailable" || access.isGuest) return new Problem(sentence(message), { code });
  return new Problem("The server cannot use Redis, where the jobs are kept.", { code, detail: message });
}

// A header holds bytes, and the server reads them as UTF-8.
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text.replace(/\p{Cc}/gu, "?")));

// `body` is sent as JSON, and `form` as the `file` and `request` of a multipart form.
// `seconds` bounds the whole call, and `read` takes what is wanted from the response.
export async function call(path, options = {}) {
  const { body, form, query, signal, seconds, token = access.token, read = (it) => it.json() } = options;
  const method = options.method ?? (body || form ? "POST" : "GET");
  const given = Object.entries({ ...query, link: access.link }).filter(([, value]) => value != null);
  const headers = token && !access.isGuest ? { Authorization: `Bearer ${asHeader(token)}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const ends = [signal, seconds && AbortSignal.timeout(seconds * 1000)].filter(Boolean);
  const request = { method, headers, signal: AbortSignal.any(ends), body: form ? multipart(form) : JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`v1/${path}?${new URLSearchParams(given)}`, request);
    // Nothing here answers with a page, but a proxy's sign-in does.
    if (response.ok && !response.headers.get("Content-Type")?.includes("html")) return await read(response);
  } catch (error) {
    signal?.throwIfAborted();
    throw new Problem(request.signal.aborted ? "The redraft server is not answering." : UNREACHABLE);
  }
  const problem = await problemIn(response);
  // The token may have been replaced while this call was under way.
  if (problem.code === "unauthorized" && !("token" in options) && token === access.token) {
    forgetToken(token && "The server no longer accepts your token.");
  }
  throw problem;
}

function multipart({ file, request }) {
  const form = new FormData();
  if (file) form.append("file", file, "file");
  form.append("request", JSON.stringify(request));
  return form;
}

export const jobPath = (id) => `jobs/${encodeURIComponent(id)}`;
export const groupPath = (name) => `groups/${encodeURIComponent(name)}`;
