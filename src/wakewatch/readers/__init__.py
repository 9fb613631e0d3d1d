"""AIS files in, batches of reports out."""
