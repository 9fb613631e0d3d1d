"""AIS as arrays: reports, tracks, windows, lanes, ships and zones."""
