"""Region features: extracted from photographs, or imported."""
