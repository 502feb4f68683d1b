// Asking the server again and again, in short calls that hold none of the browser's connections.

const ANSWER_SECONDS = 5;
const LEAST_PAUSE = 200;
const HIDDEN_PAUSE = 5000;

// It ends early when the signal is aborted.
export function pause(milliseconds, signal) {
  const end = AbortSignal.any([AbortSignal.timeout(milliseconds), signal].filter(Boolean));
  return new Promise((resolve) => (end.aborted ? resolve() : end.addEventListener("abort", resolve)));
}

// `read` gets the options for its calls. `show` gets the last answer, when that came, and the
// problem that has kept a newer one from coming. Gives a function that asks again at once.
export function poll({ read, show, every, signal }) {
  let hurry = new AbortController();
  const refresh = () => hurry.abort();
  document.addEventListener("visibilitychange", refresh, { signal });
  (async () => {
    let last = {};
    while (!signal.aborted) {
      hurry = new AbortController();
      const began = Date.now();
      try {
        last = { answer: await read({ signal, seconds: ANSWER_SECONDS }), at: Date.now() };
      } catch (problem) {
        last = { ...last, problem };
      }
      if (signal.aborted) return;
      show(last);
      // An answer that took long, such as a count over a huge group, is asked for less often.
      const rest = Math.max(document.hidden ? HIDDEN_PAUSE : every, last.problem ? 0 : 4 * (last.at - began));
      await pause(LEAST_PAUSE);
      await pause(rest - LEAST_PAUSE, hurry.signal);
    }
  })();
  return refresh;
}
