# LCXL Manager on one machine, behind TLS. Copy env.example to .env first; docs/production.md has every step.

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # Which rotates its files.

x-many-sockets: &many-sockets
  nofile: {soft: 65536, hard: 65536}

x-manager: &manager
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s # More than LCXL_SHUTDOWN_S.
  env_file: .env
  environment:
    LCXL_PUBLIC_URL: "https://${PUBLIC_HOST:?set it in .env}:${PUBLIC_PORT:-443}"
    LCXL_DATABASE_URL: "postgresql://lcxl:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/lcxl"
    LCXL_REDIS_URL: "redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0"
    LCXL_ICE_SERVERS: "stun:${PUBLIC_HOST}:3478 turn:${PUBLIC_HOST}:3478 turn:${PUBLIC_HOST}:3478?transport=tcp"
    LCXL_TURN_SECRET: "${TURN_SECRET:?set it in .env}"
    LCXL_LOG_FORMAT: "${LCXL_LOG_FORMAT:-json}"
    LCXL_LOG_LEVEL: "${LCXL_LOG_LEVEL:-info}"
    LCXL_PULSE_FILE: /tmp/pulse
  volumes:
    - keys:/var/lib/lcxl
    - backups:/backups
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-checked: &checked
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

x-pulse: &pulse
  <<: *checked
  test: [CMD-SHELL, "find /tmp/pulse -newermt '15 seconds ago' | grep -q ."]

services:
  web:
    <<: *manager
    command: [lcxl, serve, --host, "0.0.0.0", --port, "8081"]
    ulimits: *many-sockets
    healthcheck:
      <<: *checked
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client;
          to = http.client.HTTPConnection("127.0.0.1:8081");
          to.request("GET", "/healthz");
          raise SystemExit(to.getresponse().status != 200)

  worker:
    <<: *manager
    command: [lcxl, worker]
    healthcheck: *pulse

  beat:
    <<: *manager
    command: [lcxl, beat]
    healthcheck: *pulse

  postgres:
    <<: *service
    image: postgres:15-bookworm
    shm_size: 256mb
    stop_grace_period: 60s
    environment:
      POSTGRES_USER: lcxl
      POSTGRES_DB: lcxl
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, "127.0.0.1", --port, "5432", --username, lcxl]

  redis: # It carries wake-ups and counts, and so saves nothing.
    <<: *service
    image: redis:7-bookworm
    command: [redis-server, --bind, "0.0.0.0", --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD}"
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  turn:
    <<: *service
    image: coturn/coturn:4.6
    network_mode: host # A relay needs its callers' real addresses, and hundreds of ports.
    tmpfs: [/tmp]
    environment:
      TURN_REALM: "${PUBLIC_HOST}"
      TURN_SECRET: "${TURN_SECRET}"
      TURN_OPTIONS: "${TURN_OPTIONS:-}"
    # The secret goes into a file, since every user of the machine can read a command line.
    entrypoint:
      - sh
      - -c
      - >-
        umask 077 &&
        echo "static-auth-secret=$$TURN_SECRET" | cat /etc/coturn/turnserver.conf - > /tmp/turnserver.conf &&
        exec turnserver -c /tmp/turnserver.conf --realm "$$TURN_REALM" $$TURN_OPTIONS
    volumes:
      - ./turnserver.conf:/etc/coturn/turnserver.conf:ro
    healthcheck:
      <<: *checked
      test: [CMD, turnutils_stunclient, -p, "3478", "127.0.0.1"]

  proxy:
    <<: *service
    image: nginx:1.28
    command: [nginx, -c, /etc/nginx/nginx.conf]
    stop_signal: SIGTERM # The image's own would wait for sockets that never close.
    ulimits: *many-sockets
    ports:
      - "${PUBLIC_PORT:-443}:8443"
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on: [web]
    healthcheck:
      <<: *checked
      # The certificate is for the public name. `lcxl doctor` checks it.
      test: [CMD, curl, --fail, --silent, --insecure, --noproxy, "*", "https://127.0.0.1:8443/healthz"]

volumes:
  keys:
  database:
  backups:
