"""The steps of the flows. All pipeline input and output is here."""
