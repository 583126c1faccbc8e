# Two nodes, at 127.0.0.1:8750 and 127.0.0.1:8751, on one Redis and one object store.
# Put the variables named below in .env, beside this file.
name: turnkeeper

x-s3-login: &s3-login
  AWS_ACCESS_KEY_ID: turnkeeper
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-turnkeeper} # Like Redis, it is reached only on Compose's own network.

x-node: &node
  build: { context: ../.., dockerfile: ops/deploy/Containerfile }
  environment:
    <<: *s3-login
    TURNKEEPER_CONFIG: /etc/turnkeeper/turnkeeper.toml
    STORE_URL: redis://redis:6379/0
    OBJECTS_URL: s3://turnkeeper
    AWS_ENDPOINT: http://objects:8333
    ADMIN_KEY: ${ADMIN_KEY:?a long random key}
    MODEL_URL: ${MODEL_URL:?the model's base URL}
    MODEL: ${MODEL:?the model's name}
    MODEL_KEY: ${MODEL_KEY:-}
    # For the channels that you turn on in turnkeeper.toml.
    TELEGRAM_TOKEN: ${TELEGRAM_TOKEN:-}
    SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:-}
    SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
    DISCORD_TOKEN: ${DISCORD_TOKEN:-}
    WEBHOOK_URL: ${WEBHOOK_URL:-}
    WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}
  volumes:
    - ./turnkeeper.toml:/etc/turnkeeper/turnkeeper.toml:ro
    - state:/var/lib/turnkeeper # Shared, so that a turn finds its workspace on either node.
  depends_on:
    redis: { condition: service_healthy }
    objects: { condition: service_started }
  extra_hosts: ["host.docker.internal:host-gateway"] # For a model that runs on the host.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s # More than server.drain.
  restart: unless-stopped

services:
  a:
    <<: *node
    hostname: a
    ports: ["127.0.0.1:8750:8750"]
  b:
    <<: *node
    hostname: b
    ports: ["127.0.0.1:8751:8750"]
  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 60
    restart: unless-stopped
  objects: # SeaweedFS makes the bucket at the first upload.
    image: chrislusf/seaweedfs:4.18
    command: server -s3 -dir=/data -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3-login
    volumes: ["objects:/data"]
    restart: unless-stopped

volumes:
  state:
  redis:
  objects:
