"""wakewatch's own tables: connections, progress, verdicts, alerts, models and backups."""
