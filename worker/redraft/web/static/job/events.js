// Following a job's events. An EventSource could not send the token.
//
// A browser opens six connections to a server, for all of its tabs. So only the tab that was last
// in use holds a stream open. The others ask for what is new, and hang up.

import { call, jobPath } from "../lib/api.js";
import { pause } from "../lib/polling.js";

const PAUSE = 1500;

async function readEvents(response, onEvent) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read; reader && !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice("data: ".length)));
  }
}

// Gives a function to call once the job is known to have ended, in case the stream has gone silent.
export function followEvents(id, { onEvent, onProblem, isOver, signal }) {
  const otherTabs = new BroadcastChannel("redraft:stream");
  let [after, isFinished, mayStream, turn] = [0, false, false, new AbortController()];
  const restart = (streams) => {
    mayStream = streams && !isOver;
    if (mayStream) otherTabs.postMessage(null);
    turn.abort();
  };
  const take = (event) => {
    after = event.seq ?? after;
    isFinished ||= event.type === "finished";
    // In a task of its own, so that a fault in drawing is not taken for a lost connection.
    queueMicrotask(() => onEvent(event));
  };
  otherTabs.onmessage = () => mayStream && restart(false);
  addEventListener("focus", () => isOver || mayStream || restart(true), { signal });
  restart(!document.hidden);
  (async () => {
    let failures = 0;
    const read = (response) => (onProblem(undefined), (failures = 0), readEvents(response, take));
    while (!(isFinished || signal.aborted)) {
      const end = AbortSignal.any([signal, (turn = new AbortController()).signal]);
      // A stream that is cut once, as by a proxy, is only opened again.
      await call(`${jobPath(id)}/events`, { query: { after, follow: mayStream }, signal: end, read })
        .catch((problem) => end.aborted || (++failures > 1 && onProblem(problem)));
      if (!isFinished) await pause(PAUSE, end);
    }
    isOver = true;
    otherTabs.close();
  })();
  return () => isOver || ((isOver = true), restart(false));
}
