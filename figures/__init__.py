"""Every picture, and the HTML report."""
