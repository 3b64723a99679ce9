# Put POSTGRES_PASSWORD, and any BACKCHANNEL_* settings, in a file named .env beside this one.
name: backchannel

services:
  backchannel:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      postgres:
        condition: service_healthy
    env_file:
      - path: .env
        required: false
    environment:
      BACKCHANNEL_DATABASE_URL: postgresql://backchannel@postgres/backchannel
      BACKCHANNEL_PUBLIC_URL: ${BACKCHANNEL_PUBLIC_URL:-http://localhost:8400}
      # Outside the URL, so that no character of it needs escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password and put it in .env}
    ports:
      - 127.0.0.1:8400:8400
    volumes:
      - keys:/data

  # Adds the channel to your Streamable HTTP server. Put MCP_UPSTREAM_URL and a submit key, MCP_SUBMIT_KEY, in .env,
  # then run: docker compose --profile proxy up --detach
  proxy:
    profiles: [proxy]
    build: .
    init: true
    restart: unless-stopped
    command: [proxy, "${MCP_UPSTREAM_URL:-http://host.docker.internal:3000/mcp}", --host=0.0.0.0, --count-calls]
    environment:
      BACKCHANNEL_URL: http://backchannel:8400
      BACKCHANNEL_KEY: ${MCP_SUBMIT_KEY:-}
      BACKCHANNEL_SPOOL_DIR: /data
    extra_hosts:
      - host.docker.internal:host-gateway
    healthcheck:
      # The image's own check is for the server.
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8401))"]
    ports:
      - 127.0.0.1:8401:8401
    volumes:
      - spool:/data

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    command:
      - postgres
      - --shared_buffers=256MB
      - --work_mem=16MB
      - --max_wal_size=2GB
      - --random_page_cost=1.1
      - --jit=off
      # A failed statement and its details can quote a report.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: backchannel
      POSTGRES_DB: backchannel
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, because the image's temporary first-run server already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=backchannel]
      interval: 2s
      timeout: 5s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql

volumes:
  keys:
  postgres:
  spool:
