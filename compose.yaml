# a2apush on Redis. Once: echo "A2APUSH_MASTER_KEY=$(openssl rand -hex 32)" > .env
# Then: docker compose up --build
services:
  a2apush:
    build: .
    environment:
      A2APUSH_REDIS: redis://redis:6379
      A2APUSH_MASTER_KEY: ${A2APUSH_MASTER_KEY:?make one with openssl rand -hex 32, and keep it in .env}
      A2APUSH_PUBLIC_URL: ${A2APUSH_PUBLIC_URL:-http://127.0.0.1:8080}
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8081:8081
    volumes:
      - a2apush:/data
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 30s

  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  a2apush:
  redis:
