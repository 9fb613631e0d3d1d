# The one definition of wakewatch's deployments. `wakewatch up` and `wakewatch deploy` register it, and so does
# `prefect deploy --all`, once the work pool exists. The worker has wakewatch installed: there is no code to pull.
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
    # The automation that marks dead runs as crashed goes by this tag.
    tags: &tags [wakewatch]
    work_pool:
      name: wakewatch
      work_queue_name: scoring
      job_variables: &job
        # The folder of `prefect deploy`. In the worker's temporary one, a run would miss wakewatch.toml.
        working_dir: "{{ $PWD }}"
        env:
          PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"

  - name: weekly
    entrypoint: wakewatch.flows.train.train
    description: Trains both models on the latest reports, and promotes those that pass.
    parameters:
      background: true
    schedules:
      - cron: "20 2 * * 0"
        timezone: UTC
    tags: *tags
    work_pool: &background
      name: wakewatch
      work_queue_name: background
      job_variables: *job

  - name: daily
    entrypoint: wakewatch.flows.daily.daily
    description: Writes the report on the last day.
    schedules:
      - cron: "35 0 * * *"
        timezone: UTC
    tags: *tags
    work_pool: *background

  - name: upkeep
    entrypoint: wakewatch.flows.upkeep.upkeep
    description: Applies the retention settings.
    schedules:
      - cron: "35 1 * * *"
        timezone: UTC
    tags: *tags
    work_pool: *background
