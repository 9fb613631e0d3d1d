"""The attention GRU that finds position, course and speed anomalies."""
