// Buttons, forms and dialogs that run one action at a time, and say what went wrong with it.

import { el, fill } from "./dom.js";

let toastTimer;

export function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 3000 + 50 * message.length);
}

export function problemView({ message, detail }, ...more) {
  return el("div.notice.failed", { role: "alert" }, el("p", {}, message, more), technical(detail));
}

export const technical = (detail) =>
  detail && el("details", {}, el("summary", {}, "Technical details"), el("code", {}, detail));

const busy = new WeakSet();

// It is not disabled meanwhile, because that would take the focus from it.
async function whileBusy(node, action, onProblem) {
  if (busy.has(node)) return;
  busy.add(node);
  node.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") onProblem(error);
  } finally {
    busy.delete(node);
    node.ariaBusy = null;
  }
}

export function button(label, action, kind = "", properties = {}) {
  const onclick = ({ currentTarget }) => whileBusy(currentTarget, action, (error) => toast(error.message));
  return el(`button.${kind}`, { type: "button", onclick, ...properties }, label);
}

// The second click of a double click may land on whatever the first one brought up. Only a control
// that is meant to be pressed again and again, and says so, gets it.
addEventListener("click", (event) => {
  const control = event.target.closest?.("button, a");
  if (event.detail > 1 && control && !control.closest("[data-repeats]")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

// Run `action` when the form is submitted, and show its error in `problems`.
export function onSubmit(form, problems, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(form, () => (fill(problems), action()), (error) => {
      fill(problems, problemView(error, error.links));
      problems.scrollIntoView({ block: "nearest" });
    });
  };
  // The browser cannot point at a wrong value in a closed fold, and would say nothing.
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return form;
}

// With `verb`, the dialog has a button that runs `action`, and stays open if that fails.
export function dialog(title, body, verb, action) {
  const problems = el("div");
  const close = button(verb ? "Go back" : "Close", () => box.close());
  const form = el("form.stack", {},
    el("h2", {}, title), body, problems,
    el("div.row", {}, close, verb && el("button.primary.end", {}, verb)));
  const onclose = () => {
    box.remove();
    // What opened it may have gone, or been disabled, meanwhile.
    if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
  };
  const box = el("dialog", { ariaLabel: title, onclose }, form);
  onSubmit(form, problems, async () => {
    await action?.();
    box.close();
  });
  document.querySelector(".view").append(box);
  box.showModal();
}
