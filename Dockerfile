# One image for Prefect's server, the worker and Dask, so that all run the locked versions.
FROM python:3.12.12-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/wakewatch UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project
COPY . .
RUN uv sync --locked --no-dev --no-editable
# `backup` and `restore` need programs of the server's major version, and Debian's are older.
RUN /opt/wakewatch/bin/python -m wakewatch.deploy.embedded.programs /opt/postgresql postgresql=18
RUN ln -s /opt/postgresql/bin/pg_dump /opt/postgresql/bin/pg_restore /opt/postgresql/bin/psql /opt/wakewatch/bin

FROM python:3.12.12-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/wakewatch wakewatch
COPY --from=build /opt/postgresql /opt/postgresql
COPY --from=build /opt/wakewatch /opt/wakewatch
ENV PATH=/opt/wakewatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WAKEWATCH_HOME=/var/lib/wakewatch \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER wakewatch
WORKDIR /var/lib/wakewatch
CMD ["wakewatch", "--help"]
