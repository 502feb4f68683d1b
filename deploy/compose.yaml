# Settings, REDRAFT_TOKEN among them, come from .env in the repository's root.
# redraft.toml and plugins/ are built into the image, so use `up --build` after changing them.
name: redraft

x-redraft: &redraft
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file:
    - path: ../.env
      required: false
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 35s # REDRAFT_GRACE, 3 s to requeue jobs, and a margin.

services:
  redis:
    image: redis:7.4-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory 1gb --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "redis-cli", "-e", "ping"]
      interval: 2s
      start_period: 5m # It answers LOADING while it reads its data.

  worker:
    <<: *redraft
    command: worker
    environment:
      REDIS_URL: redis://redis:6379
      REDRAFT_HEALTH_PORT: "9000"
    deploy:
      replicas: 2
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9000/healthz')"]

  web:
    <<: *redraft
    # As options, so that a host or port in .env, meant for a local run, cannot override them.
    command: serve --host 0.0.0.0 --port 8000
    environment:
      REDIS_URL: redis://redis:6379
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

volumes:
  redis:
