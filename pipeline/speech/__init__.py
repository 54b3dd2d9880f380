"""From a recording of a voice to timed words.

sound ─► activity ─► letters (wav2vec2) ─┬─► passages ─► recognition (Whisper) ─► caption
                                         └─► alignment, with the caption's spelling ─► times
"""
