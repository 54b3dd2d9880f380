"""Beam-5 decoding against Hugging Face `generate`, with its cache, on a BART of the same size.

Both start from 100 × 2048 features and 48 windows, and are held to captions of exactly 42 tokens,
since untrained weights would not stop by themselves.
"""

import argparse
import sys

import torch
from made_store import REGIONS, WIDTH, WORDS
from measuring import seconds, verdict
from transformers import BartConfig, BartForConditionalGeneration

from tracecap.model.config import DecodeConfig, ModelConfig
from tracecap.model.data.batch import Scene
from tracecap.model.decoding.search import search
from tracecap.model.families.registry import preset
from tracecap.model.networks.loopcag import LoopCAG

BEAM, TOKENS, WINDOWS = 5, 42, 48


def bart(model: ModelConfig) -> BartForConditionalGeneration:
    sizes = {"attention_heads": model.heads, "ffn_dim": model.feed_forward}
    config = BartConfig(
        vocab_size=WORDS,
        d_model=model.width,
        encoder_layers=model.encoder_layers,
        decoder_layers=model.decoder_layers,
        activation_function="relu",
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    return BartForConditionalGeneration(config).eval()


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    config = preset("loopcag")
    model, peer = LoopCAG(config, WIDTH, WORDS).eval(), bart(config.model)
    scene = Scene(
        torch.rand(args.batch, REGIONS, WIDTH).half(),
        torch.rand(args.batch, REGIONS, 4),
        torch.ones(args.batch, REGIONS, dtype=torch.bool),
        torch.rand(args.batch, WINDOWS, 5),
        torch.ones(args.batch, WINDOWS, dtype=torch.bool),
    )

    def ours() -> None:
        captions = search(model, scene, DecodeConfig(beam=BEAM, min_tokens=TOKENS - 1), TOKENS)
        assert {len(caption) + 1 for caption in captions} == {TOKENS}

    def theirs() -> None:
        inputs = [model.embed_features(scene.features.float()), model.embed_windows(scene.windows)]
        captions = peer.generate(
            inputs_embeds=torch.cat(inputs, 1),
            num_beams=BEAM,
            min_new_tokens=TOKENS - 1,
            max_new_tokens=TOKENS,
            use_cache=True,
        )
        assert captions.shape == (args.batch, 1 + TOKENS)

    fastest, peers = map(
        min, zip(*((seconds(ours), seconds(theirs)) for _ in range(args.rounds)), strict=True)
    )
    print(f"captions a second: ours {args.batch / fastest:.1f}, generate {args.batch / peers:.1f}")
    sys.exit(
        not verdict("beam 5", f"{peers / fastest:.2f} × generate", "1.5", peers / fastest >= 1.5)
    )


if __name__ == "__main__":
    main()
