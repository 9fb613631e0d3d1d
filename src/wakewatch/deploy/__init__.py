"""Sets wakewatch up on Prefect, and runs it with `wakewatch up`."""
