"""Metrics, measures of control and grounding, tables and figures."""
