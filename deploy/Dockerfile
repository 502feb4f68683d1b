# Build from the repository's root: docker build -f deploy/Dockerfile -t redraft:0.1.0 .
# The full image has the C++ compiler that the language identifier needs.
FROM python:3.15 AS build
WORKDIR /src
# The libraries have a layer of their own, so that a changed plugin does not compile them again.
COPY requirements.txt ./
RUN grep '==' requirements.txt > pins.txt \
 && python -m venv /opt/redraft \
 && /opt/redraft/bin/pip install --no-cache-dir --requirement pins.txt
# Only what .dockerignore names. Your redraft.toml and plugins/ may be missing, or private to you.
COPY . .
RUN mkdir -p plugins /app \
 && touch plugins/requirements.txt \
 && /opt/redraft/bin/pip install --no-cache-dir --constraint pins.txt --requirement plugins/requirements.txt . \
 && cp -R plugins /app \
 && if [ -e redraft.toml ]; then cp redraft.toml /app; fi \
 && chmod -R a+rX /app

FROM python:3.15-slim
COPY --from=build /opt/redraft /opt/redraft
COPY --from=build /app /app
# redraft reads redraft.toml, and imports plugins and apps, from its working directory.
WORKDIR /app
ENV PATH=/opt/redraft/bin:$PATH \
    REDRAFT_HOST=0.0.0.0 \
    REDRAFT_HEALTH_HOST=0.0.0.0 \
    REDRAFT_HEALTH_PORT=9000
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65534:65534
EXPOSE 8000 9000
# With no shell in between, SIGTERM reaches the worker and it drains.
ENTRYPOINT ["redraft"]
CMD ["worker"]
