"""Records runs, reads the system's health, and sends notices."""
