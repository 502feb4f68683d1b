#!/usr/bin/env bash
# Check the deployment files without an engine or a cluster.
# Needs hadolint, Docker Compose 2.24 or newer, kubernetes-validate and promtool.
set -euo pipefail
cd "$(dirname "$0")"
compose=(docker compose)
if command -v docker-compose >/dev/null; then compose=(docker-compose); fi

hadolint Dockerfile
"${compose[@]}" --file compose.yaml config --quiet
kubernetes-validate --strict kubernetes/*.yaml
promtool check rules alerts.yaml
promtool test rules alerts.test.yaml
