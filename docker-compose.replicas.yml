# Two replicas behind a proxy, which share only Postgres and the keys; see docs/guides/operating.md.
#   docker compose --file docker-compose.replicas.yml up --build --detach
name: soulkeep-replicas

x-replica: &replica
  extends: {file: docker-compose.yml, service: soulkeep}
  user: "1000:1000"
  ports: !reset []
  environment:
    SOULKEEP_ADMIN_TOKEN: ${SOULKEEP_ADMIN_TOKEN:?every replica needs the same one}
    SOULKEEP_SECRET_KEY: ${SOULKEEP_SECRET_KEY:?every replica needs the same one}
    SOULKEEP_LOG_FORMAT: json
  depends_on: !override
    postgres:
      condition: service_healthy

services:
  replica-1:
    <<: *replica
    volumes: ["replica-1:/data"]

  replica-2:
    <<: *replica
    volumes: ["replica-2:/data"]

  proxy:
    image: haproxy:3.2
    ports:
      - ${HOST_ADDRESS:-127.0.0.1:8420}:8420
    environment:
      LISTEN: :8420
      REPLICA_1: replica-1:8420
      REPLICA_2: replica-2:8420
    volumes:
      - ./config/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    restart: unless-stopped

  postgres:
    extends: {file: docker-compose.yml, service: postgres}

volumes:
  postgres:
  replica-1:
  replica-2:
