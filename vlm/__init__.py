"""SmolVLM in three plain parts: encoder, connector and decoder. Both halves of tracecap run it.

It reads the published safetensors, a tensor at a time, so the whole model is never held in floats.
Unlike transformers' modules, it can go on from the middle of the encoder, and beams share a prompt.
"""
