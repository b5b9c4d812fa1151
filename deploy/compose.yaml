# A cluster on one machine: PostgreSQL, a server, and two workers that run sandboxes with bubblewrap.
# It needs deploy/.env; docs/deploying.md says how to make that.
name: roost

x-roost: &roost
  image: localhost/roost:compose
  pull_policy: never
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  env_file: .env
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]

x-settings: &settings
  ROOST_TOKEN: ${ROOST_TOKEN:?set it in deploy/.env}
  ROOST_SECRET_KEY: ${ROOST_SECRET_KEY:?set it in deploy/.env}
  ROOST_DATABASE_URL: postgresql://roost@postgres/roost
  # Apart from the URL, where some characters would have to be escaped.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
  ROOST_STORE_URL: ${ROOST_STORE_URL:-file:///srv/roost/store}
  ROOST_VOLUMES_DIR: /srv/roost/volumes

x-worker: &worker
  <<: *roost
  command: [worker]
  # What bubblewrap needs. It needs no capability, no root and no `privileged`.
  security_opt:
    - seccomp=unconfined # Docker's filter refuses new namespaces, mount and pivot_root
    - systempaths=unconfined # the kernel mounts no new /proc while parts of the old one are covered
    - apparmor=unconfined # Docker's profile refuses mount
    - no-new-privileges
  # A worker has no cgroups to give each sandbox, so these are for it and all its sandboxes together.
  mem_limit: ${WORKER_MEMORY:-4g}
  pids_limit: 16384
  # drain_s, and a minute for the last flush.
  stop_grace_period: 2m
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8788/readyz"]
    interval: 5s
    start_period: 5m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: roost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    command: [postgres, --max_connections=300]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which is closed while the image sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roost]
      interval: 2s
      start_period: 2m

  server:
    <<: *roost
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [serve, --no-worker]
    environment: *settings
    ports: ["${LISTEN:-127.0.0.1:8787}:8787"]
    volumes: ["server:/var/lib/roost", "shared:/srv/roost"]
    security_opt: [no-new-privileges]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8787/readyz"]
      interval: 5s
      start_period: 5m

  # Not replicas, since each needs a disk of its own, and the same one after a restart.
  worker-1:
    <<: *worker
    environment: { <<: *settings, ROOST_WORKER_ID: worker-1 }
    volumes: ["worker-1:/var/lib/roost", "shared:/srv/roost"]

  worker-2:
    <<: *worker
    environment: { <<: *settings, ROOST_WORKER_ID: worker-2 }
    volumes: ["worker-2:/var/lib/roost", "shared:/srv/roost"]

volumes:
  database:
  shared:
  server:
  worker-1:
  worker-2:
