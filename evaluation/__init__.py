"""How good captions are: metrics, measures of control and grounding, and experiments."""
