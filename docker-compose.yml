# A PostGIS server for wakewatch, in place of the embedded one. See docs/database.md.
name: wakewatch

services:
  postgis:
    image: postgis/postgis:18-3.6
    restart: unless-stopped
    shm_size: 1gb
    environment:
      POSTGRES_DB: wakewatch
      POSTGRES_USER: wakewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for example in .env}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgis:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wakewatch]
      interval: 10s
      retries: 12

volumes:
  postgis:
