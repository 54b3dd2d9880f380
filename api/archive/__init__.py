"""An archivist's job: captions, search and sidecars for a folder of photographs."""
