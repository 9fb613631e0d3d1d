# wakewatch in containers. Copy .env.example to .env, fill it in, and run `docker compose up -d --build`.
# See docs/containers.md.
name: wakewatch

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # which rotates

x-image: &image
  <<: *service
  build: .
  init: true

x-environment: &environment
  WAKEWATCH_DATABASE_URL: postgresql://wakewatch_owner:${OWNER_DB_PASSWORD:?Set it in .env}@postgis/wakewatch
  WAKEWATCH_DASK_SCHEDULER: ${WAKEWATCH_DASK_SCHEDULER:-}
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: &login wakewatch:${PREFECT_PASSWORD:?Set it in .env}

x-wakewatch: &wakewatch
  <<: *image
  environment: *environment
  env_file:
    - path: wakewatch.env
      required: false

x-check: &check
  interval: 15s
  timeout: 10s
  retries: 8
  start_period: 2m

services:
  postgis:
    <<: *service
    image: &postgis postgis/postgis:18-3.6
    shm_size: 1gb
    environment:
      POSTGRES_DB: wakewatch
      POSTGRES_USER: wakewatch # the superuser, which only the step `logins` uses
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgis:/var/lib/postgresql
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wakewatch]

  # Does all that needs the superuser. Its script is at the end of this file.
  logins:
    <<: *service
    image: *postgis
    command: [psql, --no-psqlrc, --set=ON_ERROR_STOP=1, --file=/logins.sql]
    restart: "no"
    configs:
      - source: logins
        target: /logins.sql
    environment:
      PGHOST: postgis
      PGUSER: wakewatch
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
      OWNER_DB_PASSWORD: ${OWNER_DB_PASSWORD:?Set it in .env}
      PREFECT_DB_PASSWORD: ${PREFECT_DB_PASSWORD:?Set it in .env}
      GRAFANA_DB_PASSWORD: ${GRAFANA_DB_PASSWORD:?Set it in .env}
    depends_on:
      postgis: { condition: service_healthy }

  # Creates or upgrades the schema, and gives the reader and reviewer groups their rights.
  schema:
    <<: *wakewatch
    command: [wakewatch, roles]
    restart: "no"
    depends_on:
      logins: { condition: service_completed_successfully }

  prefect:
    <<: *image
    command: [python, -P, -m, wakewatch.deploy.prefect_server, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: *login
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${PREFECT_DB_PASSWORD:?Set it in .env}@postgis/prefect
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /var/lib/wakewatch/ui
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
    depends_on:
      schema: { condition: service_completed_successfully }

  deploy:
    <<: *wakewatch
    command: [wakewatch, deploy]
    restart: "no"
    depends_on:
      prefect: { condition: service_healthy }

  worker:
    <<: *wakewatch
    command: [prefect, worker, start, --pool, wakewatch, --type, process, --limit, "3", --with-healthcheck]
    environment:
      <<: *environment
      PREFECT_WORKER_WEBSERVER_HOST: 127.0.0.1
    volumes:
      - home:/var/lib/wakewatch # with the daily reports, in reports/
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/health')"]
    depends_on:
      deploy: { condition: service_completed_successfully }

  # Has the worker train as soon as there are reports, and ends once there is a model.
  first-model:
    <<: *wakewatch
    command: [wakewatch, deploy, --first-model]
    restart: on-failure
    depends_on:
      worker: { condition: service_healthy }

  grafana:
    <<: *service
    profiles: [grafana]
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it in .env}
      GRAFANA_DB_PASSWORD: ${GRAFANA_DB_PASSWORD:?Set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
    depends_on:
      schema: { condition: service_completed_successfully }

  # Dask has no passwords, so it publishes no port.
  dask-scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --port, "8786", --no-dashboard]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8787/health')"]

  dask-worker:
    <<: *wakewatch
    profiles: [dask]
    # A worker pauses at 80% of its limit. A training (6 GB) and a scoring (2 GB) must fit under that together.
    command:
      - dask
      - worker
      - tcp://dask-scheduler:8786
      - --nthreads=2
      - --memory-limit=${DASK_WORKER_MEMORY:-10GB}
      - --no-dashboard
      - --dashboard-address=:8790
    deploy:
      replicas: 2
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8790/health')"]
    depends_on:
      dask-scheduler: { condition: service_healthy }

configs:
  # It runs at every start, so a password changed in .env takes effect.
  logins:
    content: |
      \getenv owner_password OWNER_DB_PASSWORD
      \getenv prefect_password PREFECT_DB_PASSWORD
      \getenv grafana_password GRAFANA_DB_PASSWORD
      SET log_min_error_statement = panic;
      -- The superuser must call no function from a schema that wakewatch_owner can write in.
      SET search_path = pg_catalog;

      SELECT 'CREATE ROLE ' || name
      FROM unnest(ARRAY['wakewatch_owner', 'wakewatch_reader', 'wakewatch_reviewer', 'prefect', 'grafana']) AS name
      WHERE to_regrole(name) IS NULL \gexec
      ALTER ROLE wakewatch_owner LOGIN PASSWORD :'owner_password';
      ALTER ROLE prefect LOGIN PASSWORD :'prefect_password';
      ALTER ROLE grafana LOGIN PASSWORD :'grafana_password';
      GRANT wakewatch_reader TO grafana;
      SELECT 'CREATE DATABASE prefect OWNER prefect'
      WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'prefect') \gexec

      CREATE EXTENSION IF NOT EXISTS postgis SCHEMA public;
      GRANT CONNECT, CREATE, TEMPORARY ON DATABASE wakewatch TO wakewatch_owner;
      -- A backup of the embedded database may bring the user's own views there.
      GRANT CREATE ON SCHEMA public TO wakewatch_owner;

      -- Hand over what the superuser owns in wakewatch's schemas. REASSIGN OWNED refuses a server's first
      -- superuser. Indexes, row types and the sequences of columns follow their tables.
      SELECT format('ALTER %s %s OWNER TO wakewatch_owner', kind, name)
      FROM (
          SELECT 'SCHEMA', oid::regnamespace::text, oid, nspowner FROM pg_namespace
          UNION ALL
          SELECT 'TABLE', oid::regclass::text, relnamespace, relowner FROM pg_class
          WHERE relkind IN ('r', 'p', 'v', 'm')
          UNION ALL
          SELECT 'ROUTINE', oid::regprocedure::text, pronamespace, proowner FROM pg_proc
          UNION ALL
          SELECT 'TYPE', oid::regtype::text, typnamespace, typowner FROM pg_type WHERE typtype IN ('d', 'e')
      ) AS objects (kind, name, namespace, owner)
      WHERE namespace::regnamespace::text IN ('ais', 'reporting', 'wakewatch')
          AND owner = to_regrole(current_user) \gexec

volumes:
  postgis:
  home:
  grafana:
