"""The imitation monitor, which finds fishing vessels that broadcast another ship type."""
