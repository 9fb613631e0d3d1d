"""Simulated AIS traffic around an invented port, with planted cases to find."""

from wakewatch.simulator.simulation import Case, Simulation, simulate

__all__ = ["Case", "Simulation", "simulate"]
