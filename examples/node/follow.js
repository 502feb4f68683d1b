// Print a job's stored events, each once and in order: node follow.js JOB_ID
import { createClient } from "redis";

const [jobId] = process.argv.slice(2);
const logError = (error) => console.error(error.message || error.code);
const redis = createClient({ url: process.env.REDIS_URL }).on("error", logError);
const subscriber = redis.duplicate().on("error", logError);
let lastSeq = 0;

function printEvent(event) {
  if (event.seq !== lastSeq + 1) return; // A duplicate, or a live event, which has no seq.
  lastSeq = event.seq;
  console.log(JSON.stringify(event));
  if (event.type === "finished") {
    process.exitCode = event.result.status === "done" ? 0 : 1;
    subscriber.destroy();
    redis.destroy();
  }
}

function replayLog() {
  redis
    .xRange(`redraft:log:${jobId}`, `0-${lastSeq + 1}`, "+")
    .then((entries) => entries.forEach(({ message }) => printEvent(JSON.parse(message.event))))
    .catch((error) => redis.isOpen && logError(error));
}

await Promise.all([redis.connect(), subscriber.connect()]);
// Subscribe first, so that each event is either in the log already or still to be published.
await subscriber.subscribe(`redraft:revisions:${jobId}`, (message) => {
  const event = JSON.parse(message);
  if (event.seq > lastSeq + 1) replayLog();
  else printEvent(event);
});
// Pub/sub drops the messages of a disconnected client, so replay the log after each reconnect.
for (const client of [redis, subscriber]) client.on("ready", replayLog);
replayLog();
