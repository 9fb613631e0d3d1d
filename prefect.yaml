# `prefect deploy --all` registers these with the server in PREFECT_API_URL, for a process worker on the work
# pool "wakewatch". The worker has wakewatch installed, so there is no code to pull.
name: wakewatch
build: null
push: null
pull: []

deployments:
  - name: hourly
    entrypoint: wakewatch.flows.score.score
    description: Scores the reports that are new, and writes verdicts and alerts.
    schedules:
      - cron: "5 * * * *"
        timezone: UTC
    work_pool: &pool
      name: wakewatch
      job_variables:
        # The folder of `prefect deploy`. In the worker's temporary one, a run would miss wakewatch.toml.
        working_dir: "{{ $PWD }}"

  - name: weekly
    entrypoint: wakewatch.flows.train.train
    description: Trains both models on the latest reports.
    schedules:
      - cron: "20 2 * * 0"
        timezone: UTC
    work_pool: *pool
