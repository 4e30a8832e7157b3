# PostgreSQL and two replicas, on ports 8001 and 8002 of this machine.
# Set POSTGRES_PASSWORD (letters and digits, as it goes into a URL) and CALIBRANT_ADMIN_KEYS.
# Each key needs at least 16 characters: use `openssl rand -hex 24`.
name: calibrant

x-replica: &replica
  build: ..
  restart: unless-stopped
  stop_grace_period: 2m
  environment:
    CALIBRANT_DATABASE_URL: postgresql://calibrant:${POSTGRES_PASSWORD:?}@database/calibrant
    CALIBRANT_ADMIN_KEYS: ${CALIBRANT_ADMIN_KEYS:?}
    CALIBRANT_CLIENT_KEYS: ${CALIBRANT_CLIENT_KEYS:-}
  depends_on:
    database:
      condition: service_healthy

services:
  first:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]
  second:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]
  database:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: calibrant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "calibrant"]
      interval: 2s
      retries: 30

volumes:
  database:
