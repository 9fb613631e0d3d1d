"""Joins the source, the detectors and the store: what is due, and scoring it in batches."""
