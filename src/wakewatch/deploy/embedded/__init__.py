"""The PostGIS server that wakewatch runs itself when no other is configured."""
