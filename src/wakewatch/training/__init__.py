"""Chooses the reports to train on, and tests a new model against the current one."""
