"""The papers' comparisons, which `wakewatch evaluate` runs. Production never imports them."""
