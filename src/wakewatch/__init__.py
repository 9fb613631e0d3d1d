"""Ship anomaly and false-type detection on AIS."""
