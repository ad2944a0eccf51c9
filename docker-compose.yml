# Formbeat as separate processes. Copy .env.example to .env first; docs/deployment.md has the rest.
name: formbeat

x-formbeat: &formbeat
  build: .
  init: true # reaps the children of git and npm
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    FORMBEAT_DATABASE_URL: postgresql://formbeat:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/formbeat
    FORMBEAT_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  volumes:
    - data:/data
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-timing: &timing
  interval: 10s
  timeout: 5s
  start_period: 60s

x-pulse: &pulse
  <<: *timing
  test: [CMD-SHELL, "find /tmp/pulse -newermt '10 seconds ago' | grep -q ."]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # Enough for five workers at full stretch: docs/deployment.md has the sums.
    command: [postgres, -c, max_connections=400]
    shm_size: 256mb
    environment:
      POSTGRES_USER: formbeat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, formbeat]

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing in Redis is worth saving: the database holds all of the work.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  migrate:
    <<: *formbeat
    command: [formbeat, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *formbeat
    command: [formbeat, web, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000 # for a proxy on this machine
    healthcheck:
      <<: *timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/healthz"]

  beat:
    <<: *formbeat
    command: [formbeat, beat, --pulse-file, /tmp/pulse]
    healthcheck: *pulse

  worker:
    <<: *formbeat
    command: [formbeat, worker, --pulse-file, /tmp/pulse]
    healthcheck: *pulse

  # Only one process can open a DuckDB file. To add capacity, scale `worker`.
  duckdb-worker:
    <<: *formbeat
    command: [formbeat, worker, --duckdb, --pulse-file, /tmp/pulse]
    healthcheck: *pulse

volumes:
  data:
  database:
