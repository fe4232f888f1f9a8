# Needs POSTGRES_PASSWORD and TOCSIN_MASTER_KEY in .env. See docs/kubernetes.md.
x-tocsin: &tocsin
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    TOCSIN_DATABASE_URL: postgresql://tocsin:${POSTGRES_PASSWORD:?}@postgres/tocsin
    TOCSIN_REDIS_URL: redis://valkey
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: tocsin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tocsin]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command: [valkey-server, --save, ""]

  migrate:
    <<: *tocsin
    restart: "no"
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *tocsin
    command: [serve, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8080:8080

  deliveries:
    <<: *tocsin
    command: [worker, --queue, deliveries]

  sweeps:
    <<: *tocsin
    command: [worker, --queue, sweeps, --queue, probes, --pool, threads, --concurrency, "8"]

  jobs:
    <<: *tocsin
    command: [worker, --queue, jobs, --pool, threads, --concurrency, "8"]
    stop_grace_period: 65m
    volumes:
      - jobs:/home/tocsin

  beat:
    <<: *tocsin
    command: [beat]

volumes:
  postgres:
  jobs:
