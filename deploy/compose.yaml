# NATS, Redis, a worker and the dashboard on one host:
#
#   TALLY_CONFIG=$PWD/tally.yaml docker compose -f deploy/compose.yaml up --build
#
# Ports are published on loopback only, because NATS here asks for no login.
name: tallyline

x-tallyline: &tallyline
  build: ..
  restart: unless-stopped
  depends_on: [nats, redis]
  volumes:
    - ${TALLY_CONFIG:-../examples/game/tally.yaml}:/etc/tallyline/tally.yaml:ro

services:
  nats:
    image: nats:2
    command: [--config, /etc/nats.conf]
    configs: [{ source: nats, target: /etc/nats.conf }]
    restart: unless-stopped
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]

  worker:
    <<: *tallyline
    environment:
      NATS_URL: nats://nats:4222
      REDIS_URL: redis://redis:6379
    ports: ["127.0.0.1:9090:9090"]

  dashboard:
    <<: *tallyline
    command: [query, serve, --listen, ":8080"]
    environment:
      REDIS_URL: redis://redis:6379
      TALLY_TOKEN: ${TALLY_TOKEN:?choose a token for the dashboard}
    ports: ["127.0.0.1:8080:8080"]

configs:
  nats:
    # By default NATS acknowledges an event up to two minutes before it is on disk.
    content: |
      jetstream { store_dir: /data, sync_interval: always }

volumes:
  nats:
  redis:
