"""Recipes for `tracecap run`, and job files for Slurm. docs/workflows.md lists them."""
