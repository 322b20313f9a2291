"""Emulators: models that stand in for the simulator."""
