"""Reads AIS files and zone files, and loads them into the database."""
