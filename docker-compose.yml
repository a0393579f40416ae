# `docker compose up` gives the service on 127.0.0.1:8000; `--scale worker=4` adds workers.
# Further STACKWEIGHTS_* settings go in a file named .env beside this one.
x-stackweights: &stackweights
  build: .
  init: true
  restart: unless-stopped
  # Longer than STACKWEIGHTS_SHUTDOWN_SECONDS, so that running fits finish or are requeued.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  STACKWEIGHTS_DATABASE_URL: postgresql://stackweights@postgres/stackweights
  PGPASSWORD: ${POSTGRES_PASSWORD:-stackweights}

services:
  service:
    <<: *stackweights
    environment:
      <<: *database
      # Keys are off because the port is published on loopback only.
      # Set STACKWEIGHTS_AUTH=required before you publish it any wider.
      STACKWEIGHTS_AUTH: ${STACKWEIGHTS_AUTH:-off}
      STACKWEIGHTS_ALLOWED_HOSTS: ${STACKWEIGHTS_ALLOWED_HOSTS:-}
      STACKWEIGHTS_INTERNAL_NAME: service
      STACKWEIGHTS_PORT: ${STACKWEIGHTS_PORT:-8000}
    ports:
      - 127.0.0.1:${STACKWEIGHTS_PORT:-8000}:${STACKWEIGHTS_PORT:-8000}

  worker:
    <<: *stackweights
    command: [worker]
    environment:
      <<: *database
      # One fit at a time, so that the number of workers is the number of fits.
      STACKWEIGHTS_FIT_PROCESSES: "1"
    healthcheck:
      disable: true

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: stackweights
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-stackweights}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that runs the first-time set-up does not open.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, stackweights]
      interval: 2s
      timeout: 5s
      retries: 30

volumes:
  postgres:
