"""Presents alerts and evaluations to people, as an HTML page, spreadsheets, maps and terminal tables."""
