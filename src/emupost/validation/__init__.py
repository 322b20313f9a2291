"""Measuring an emulator against runs that it never saw."""
