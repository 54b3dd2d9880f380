"""Tiny vision-language models with random weights, saved as their makers publish them."""

import made
import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WORDS = """cat dog tree boat lamp horse fence roof cloud
man woman person red small old wooden white running on in
a with and near field street Paris paris 1942 says""".split()  # noqa: SIM905
ADAPTING = [
    *("--preset=pretrained-small", "--steps=12", "--set=train.batch_size=6"),
    *("--set=train.learning_rate=0.02", "--set=train.validate_every=6", "--set=train.log_every=2"),
]
_TEMPLATE = (
    "<|im_start|>{% for m in messages %}{{ m['role'] | capitalize }}:{% for c in m['content'] %}"
    "{{ '<image>' if c['type'] == 'image' else c['text'] }}{% endfor %}<end_of_utterance>\n"
    "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
_VISION = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "image_size": 64,
    "patch_size": 4,
}


def _tokenizer(more=()):
    """Whole words, and single characters for the prompt."""
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(f"Ġ{w}" for w in WORDS), *more]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in dict.fromkeys(pieces)]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    marks = ["<|im_start|>", "<image>", "<fake_token_around_image>", "<global-img>"]
    core.add_special_tokens([*marks, "<end_of_utterance>", "<pad>"])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end_of_utterance>", pad_token="<pad>"
    )


def _text(tokenizer):
    return {
        "model_type": "llama",
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": None,
    }


@torch.no_grad()
def _save(folder, config, processor, words):
    """Weights large enough for the picture to matter, and a head that says words and stops."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = hf.AutoModelForImageTextToText.from_config(config)
        for name, weight in model.named_parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
            else:
                weight.normal_(float("norm" in name and name.endswith("weight")), 0.1)
    tokenizer = processor.tokenizer
    spoken = tokenizer.convert_tokens_to_ids([".", *(f"Ġ{word}" for word in words)])
    scale = torch.zeros(len(tokenizer), 1).index_fill_(0, torch.tensor(spoken), 8)
    model.lm_head.weight *= scale
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def tiny_smolvlm(folder):
    return _smolvlm(folder, _tokenizer(), _VISION, {})


def full_size_smolvlm(folder):
    """Of SmolVLM-500M's shape, with a prompt about as long, for benchmarks without a network."""
    prompt = ["User", "Write", "Ġvery", "Ġshort", "Ġcaption", "Assistant", "ĠA"]
    tokenizer = _tokenizer([*prompt, *(f"Ġw{number}" for number in range(49_000))])
    sizes = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    vision = dict(zip(sizes, (768, 3072, 12, 12), strict=True), image_size=512, patch_size=16)
    text = dict(zip(sizes, (960, 2560, 32, 15), strict=True), num_key_value_heads=5)
    return _smolvlm(folder, tokenizer, vision, text)


def _smolvlm(folder, tokenizer, vision, text):
    config = hf.Idefics3Config(
        vision_config=vision,
        text_config=_text(tokenizer) | text,
        scale_factor=4,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    side = {"longest_edge": vision["image_size"]}
    tokens = (vision["image_size"] // vision["patch_size"] // config.scale_factor) ** 2
    images = hf.Idefics3ImageProcessor(size=side, max_image_size=side)
    processor = hf.Idefics3Processor(
        images, tokenizer, image_seq_len=tokens, chat_template=_TEMPLATE
    )
    return _save(folder, config, processor, WORDS)


def tiny_llava(folder):
    """A model that has no tuned path."""
    tokenizer = _tokenizer()
    config = hf.LlavaConfig(
        vision_config=_VISION | {"model_type": "clip_vision_model", "patch_size": 16},
        text_config=_text(tokenizer),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
    )
    images = hf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=64)
    processor = hf.LlavaProcessor(
        images,
        tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_TEMPLATE,
    )
    return _save(folder, config, processor, WORDS[:9])


def encoded_store(folder, model, images=12):
    """Narratives to train and evaluate on, over the features of `model`'s encoder."""
    store, photos = folder / "store", made.write_photographs(folder / "images", range(images + 2))
    splits = {"train": range(images), "val": range(images, images + 2)}
    files = [
        f"--annotations={split}={made.write_narratives(folder / f'{split}.jsonl', ids)}"
        for split, ids in splits.items()
    ]
    flags = ["--detector=vlm", "--weights", model, "--images", photos]
    made.stage("extract-features", "--store", store, *flags)
    made.stage("build-supervision", "--store", store, "--tau=0.4", *files)
    return store


def loops(*boxes, seconds=1.0):
    """A trace with a stroke round each box, and as long a pause after each."""
    angles = np.linspace(0, 2 * np.pi, 41)
    return [
        [
            {
                "x": (x1 + x2 + (x2 - x1) * np.cos(angle)) / 2,
                "y": (y1 + y2 + (y2 - y1) * np.sin(angle)) / 2,
                "t": seconds * (2 * number + angle / angles[-1]),
            }
            for angle in angles
        ]
        for number, (x1, y1, x2, y2) in enumerate(boxes)
    ]
