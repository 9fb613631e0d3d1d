"""The table that holds the reports, ours or the bureau's: its mapping, identities, frontier and check."""
