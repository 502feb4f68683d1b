// What each error code means to the user, what to do about it, and which bounds a retry may raise.

const TELL = "Tell whoever runs this server, and retry once that is mended.";

const CAUSES = {
  token_budget: ["It used up its token budget", "Retry with a larger budget.", "token_budget"],
  max_cost: ["It reached its cost limit", "Retry with a higher limit.", "max_cost"],
  timeout: ["It ran out of time", "Retry with a longer time limit.", "timeout"],
  deadline: ["Its deadline passed", "Retry with a later deadline.", "deadline"],
  check_failed: [
    "The model’s edit did not pass the checks",
    "Retry with more attempts or another model, accept a result that marks the faulty parts, or change the steps or rules.",
    "max_attempts", "model", "partial",
  ],
  refused: ["The model refused the text", "Change the text, or retry with another model.", "model"],
  too_long: ["A part of the text is too long for the model", "Split that part, or retry with a larger model.", "model"],
  over_rate_limit: [
    "One call needs more tokens than the model allows in a minute",
    "Send a shorter text, or retry with another model.", "model",
  ],
  model_error: ["The model’s server answered with an error", "Retry now or later, or with another model.", "model"],
  model_timeout: ["The model did not answer in time", "Retry now or later, or with another model.", "model"],
  model_unreachable: ["The model’s server could not be reached", TELL, "model"],
  model_not_found: ["The model’s server does not have that model", TELL, "model"],
  bad_key: ["The model’s server refused its key", TELL],
  no_credit: ["The account that pays for the model has no credit left", TELL],
  invalid_request: ["The request was refused", "Edit it, and send it again."],
  expired: ["The request is no longer stored", "Send it again from where it came."],
  too_many_deliveries: ["Each worker that took it stopped", TELL],
  plugin_failed: ["One of this server’s own steps or checks failed", TELL],
  blocked_worker: ["One of this server’s own steps or actions got stuck", TELL],
  internal_error: ["redraft met a fault of its own", TELL],
};

export function causeOf(code) {
  const [title, advice, ...bounds] = Object.hasOwn(CAUSES, code) ? CAUSES[code] : [`It failed (${code})`, TELL];
  return { title, advice, bounds };
}

const WAITS = {
  worker: "Waiting for a worker",
  limit: "Waiting for the model’s rate limit",
  cap: "Waiting, because its group has reached its cap",
  delay: "Waiting, because it is not due yet",
  outage: "Waiting for an outage to end",
  session: "Waiting for an earlier message of its conversation",
  suspect: "Waiting to run apart from other jobs, because workers stopped while they had it",
};

export const waitOf = (reason) => WAITS[reason] ?? "Waiting";
