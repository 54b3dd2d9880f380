"""Correcting a catalogue in the studio."""
