#!/usr/bin/env bash
# Send a job over HTTP and print its events: curl.sh JOB_ID STEP... < text
set -euo pipefail
job_id=$1
shift
jobs_url=${REDRAFT_URL:-http://127.0.0.1:8000}/v1/jobs
curl_options=(--silent --show-error --fail-with-body)
[ -z "${REDRAFT_TOKEN:-}" ] || curl_options+=(--header "Authorization: Bearer $REDRAFT_TOKEN")

response=$(
  jq -n --rawfile text /dev/stdin '{kind: "fold", text: $text, steps: $ARGS.positional}' --args "$@" |
    curl "${curl_options[@]}" --header "Content-Type: application/json" \
      --header "Idempotency-Key: $job_id" --data-binary @- "$jobs_url"
) || { echo "$response" >&2; exit 2; }
job_url=$jobs_url/$(jq -r '.job_id | @uri' <<<"$response")

# The server replays the log first, and ends the stream after `finished`.
curl "${curl_options[@]}" --no-buffer "$job_url/events" | while read -r field value; do
  if [ "$field" = data: ]; then printf '%s\n' "$value"; fi
done
[ "$(curl "${curl_options[@]}" "$job_url" | jq -r .status)" = "done" ]
