"""Detectors that need no training: zones, identities, jumps and silence."""
