"""Simulates AIS traffic round an invented port, with planted cases, for the demo and the tests."""

from wakewatch.simulator.simulation import Case, Simulation, simulate

__all__ = ["Case", "Simulation", "simulate"]
