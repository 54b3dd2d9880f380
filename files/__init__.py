"""Files that the package reads, writes or fetches, whatever they hold."""
