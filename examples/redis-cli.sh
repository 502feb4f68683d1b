#!/usr/bin/env bash
# Send a job and print its stored events: redis-cli.sh JOB_ID STEP... < text
set -euo pipefail
job_id=$1
shift
run_redis() { redis-cli -e --no-auth-warning -u "${REDIS_URL:-redis://localhost:6379}" "$@"; }

# The first tojson makes the envelope. The second quotes it as one argument for redis-cli.
replies=$(jq -nr --rawfile text /dev/stdin --arg id "$job_id" '
  (now * 1000 | floor) as $now
  | ({f: "fold", a: [], k: {text: $text, steps: $ARGS.positional}, t: null, et: $now} | tojson) as $job
  | "MULTI",
    "SET \("arq:job:" + $id | tojson) \($job | tojson) NX",
    "ZADD redraft:queue NX \($now) \($id | tojson)",
    "PUBLISH redraft:wake \"\"",
    "EXEC"' --args "$@" | run_redis --no-raw)
# redis-cli exits with 0 even when a command from stdin is rejected.
if grep '^(error)' <<<"$replies" >&2; then exit 2; fi

# Reading the log by seq can neither miss an event nor repeat one.
for ((seq = 0; ; seq++)); do
  event=$(run_redis --raw XREAD COUNT 1 BLOCK 0 STREAMS "redraft:log:$job_id" "0-$seq" | tail -n 1)
  printf '%s\n' "$event"
  status=$(jq -r 'select(.type == "finished").result.status' <<<"$event")
  [ -z "$status" ] || break
done
[ "$status" = "done" ]
