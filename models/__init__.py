"""Arrays in, arrays out: no Prefect and no SQL."""
