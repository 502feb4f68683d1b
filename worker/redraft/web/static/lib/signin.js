// Asking for the server's token.

import { signIn } from "./access.js";
import { Problem, call } from "./api.js";
import { onSubmit } from "./controls.js";
import { el, fill, labelled, setTitle } from "./dom.js";

export function showSignIn({ view }, reason) {
  const input = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const problems = el("div");
  const form = el("form.card.stack.narrow", {},
    el("h1", {}, "Sign in"),
    reason && el("p", { role: "status" }, reason),
    labelled("Token", input),
    el("p.muted", {}, "Whoever runs this server has it. You stay signed in until you sign out or close the page’s last tab."),
    problems,
    el("button.primary", {}, "Sign in"));
  onSubmit(form, problems, async () => {
    const token = input.value.trim();
    try {
      await call("pipelines", { token });
    } catch (error) {
      input.select();
      if (error.code === "unauthorized") throw new Problem("That token is wrong. Check it, and try again.");
      if (error.code !== "unavailable") throw error; // Only a right token gets as far as Redis.
    }
    signIn(token);
  });
  setTitle("Sign in");
  fill(view, form);
  input.focus();
}
