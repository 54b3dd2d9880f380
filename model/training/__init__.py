"""The one trainer, from a request to a finished run."""
