"""The networks that describe photographs."""
