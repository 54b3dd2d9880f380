"""The Parquet schemas. docs/reference/store.md explains each column.

Shard i of narratives, traces, alignment, sentences, windows and targets holds the same narratives,
in the same order, so they join by position.
"""

import pyarrow as pa

_TEXTS, _INTS, _FLOATS = pa.list_(pa.string()), pa.list_(pa.int32()), pa.list_(pa.float32())

NARRATIVES = pa.schema(
    {
        "image_id": pa.string(),
        "annotator_id": pa.int64(),
        "line": pa.int32(),
        "caption": pa.string(),
        "utterances": _TEXTS,
        "starts": _INTS,
        "ends": _INTS,
        "x": _FLOATS,
        "y": _FLOATS,
        "t": _INTS,
    }
)
TRACES = pa.schema([*NARRATIVES, ("predicted", pa.bool_())])
"""The narratives again, with a predicted trace and times for those that had no trace."""
LOCATED = pa.schema(
    [
        ("source_digest", pa.string()),
        *map(NARRATIVES.field, ("caption", "starts", "ends", "x", "y", "t")),
    ]
)
ALIGNMENT = pa.schema({"point_utterance": _INTS, "utterance_points": _INTS})
SENTENCES = pa.schema({"utterance_sentence": _INTS, "tokens": _TEXTS, "token_utterance": _INTS})
WINDOWS = pa.schema({"window_count": pa.int32(), "windows": _FLOATS, "window_sentence": _INTS})
TARGETS = pa.schema({"boxes_digest": pa.string(), "regions": pa.int32(), "scores": pa.binary()})
GRADCAM_TARGETS = pa.schema([*TARGETS, ("token_target", _INTS), ("classes", _TEXTS)])
CATALOG = pa.schema(
    {
        "split": pa.string(),
        "image_id": pa.string(),
        "annotator_id": pa.int64(),
        "shard": pa.int32(),
        "row": pa.int32(),
        "line": pa.int32(),
        "token_count": pa.int32(),
    }
)
VOCABULARY = pa.schema({"token": pa.string(), "count": pa.int64()})
INDEX = pa.schema(
    {
        "image_id": pa.string(),
        "shard": pa.string(),
        "start": pa.int64(),
        "regions": pa.int32(),
        "features_offset": pa.int64(),
        "boxes_offset": pa.int64(),
        "boxes_digest": pa.string(),
        "source_digest": pa.string(),
        "source": pa.string(),
    }
)
