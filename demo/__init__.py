"""The demo: collages with made-up narratives, taken through the real stages."""
