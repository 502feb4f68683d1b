// Send a job: node submit.js JOB_ID STEP... < text
import { text } from "node:stream/consumers";
import { createClient } from "redis";

const [jobId, ...steps] = process.argv.slice(2);
const request = { text: await text(process.stdin), steps };
const now = Date.now();
const envelope = JSON.stringify({ f: "fold", a: [], k: request, t: null, et: now });

const redis = await createClient({ url: process.env.REDIS_URL }).connect();
// With NX, sending the same id again changes nothing.
await redis
  .multi()
  .set(`arq:job:${jobId}`, envelope, { condition: "NX" })
  .zAdd("redraft:queue", { score: now, value: jobId }, { condition: "NX" })
  .publish("redraft:wake", "")
  .exec();
await redis.close();
