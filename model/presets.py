from tracecap.model.families.registry import DEFAULT_PRESET as DEFAULT  # noqa: F401
from tracecap.model.families.registry import preset  # noqa: F401
