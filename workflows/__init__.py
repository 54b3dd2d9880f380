"""Recipes for `tracecap run`, and job files for Slurm. docs/reference/workflows.md lists them."""
