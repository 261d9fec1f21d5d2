"""Builds a parity pack's checkpoint: a published model's format, with formula weights.

Each weight depends only on its name, so this is the very checkpoint on which the authors' code
produced the pack's expected values.
"""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

FIRST_SPECIAL, VOCABULARY = 126080, 126349
SPECIAL = {
    126080: "<|startoftext|>",
    126081: "<|endoftext|>",
    126336: "<|mdm_mask|>",
    126346: "<|start_header_id|>",
    126347: "<|end_header_id|>",
    126348: "<|eot_id|>",
}
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m['role'] }}<|end_header_id|>\n\n"
    "{{ m['content'] | trim }}<|eot_id|>{% endfor %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}"
)


def weight(name: str, spec: dict) -> torch.Tensor:
    # RandomState's stream is frozen across NumPy releases; Generator's is not.
    noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(spec["shape"])
    values = spec.get("mean", 0.0) + spec["std"] * noise
    for first, past_last, gain in spec.get("row_gain", []):
        values[first:past_last] *= gain
    return torch.from_numpy(values.astype(np.float32))


def write_weights(manifest: dict, out: Path) -> None:
    dtype = getattr(torch, manifest["dtype"])
    names = list(manifest["tensors"])
    weight_map, size = {}, 0
    for number, part in enumerate((names[: len(names) // 2], names[len(names) // 2 :]), 1):
        file = f"model-{number:05d}-of-00002.safetensors"
        tensors = {name: weight(name, manifest["tensors"][name]).to(dtype) for name in part}
        save_file(tensors, out / file, metadata={"format": "pt"})
        weight_map |= dict.fromkeys(part, file)
        size += sum(tensor.nbytes for tensor in tensors.values())
    index = {"metadata": {"total_size": size}, "weight_map": weight_map}
    (out / "model.safetensors.index.json").write_text(json.dumps(index, indent=1))


def write_tokenizer(out: Path) -> None:
    """Ids 0-255 are bytes, id N up to 126079 reads ' wN', and special ids are the real ones."""
    vocab = {char: i for i, char in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    vocab |= {f"Ġw{i}": i for i in range(256, FIRST_SPECIAL)}
    tokenizer = Tokenizer(models.BPE(vocab, merges=[]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    names = [SPECIAL.get(i, f"<|reserved_{i}|>") for i in range(FIRST_SPECIAL, VOCABULARY)]
    tokenizer.add_special_tokens([AddedToken(name, special=True) for name in names])
    tokenizer.save(str(out / "tokenizer.json"))
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": SPECIAL[126080],
        "eos_token": SPECIAL[126081],
        "pad_token": SPECIAL[126081],
        "clean_up_tokenization_spaces": False,
        "chat_template": CHAT_TEMPLATE,
    }
    (out / "tokenizer_config.json").write_text(json.dumps(config, indent=1))


def write_checkpoint(pack: Path, out: Path) -> None:
    shutil.copyfile(pack / "config.json", out / "config.json")
    write_weights(json.loads((pack / "tensors.json").read_text()), out)
    write_tokenizer(out)
