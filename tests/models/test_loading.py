"""Checkpoints in folders: what is accepted, and the message for what is not."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from lown_cli import LownError, Model
from lown_cli.models.catalog import DEMO_FOLDER, PUBLISHED
from lown_cli.models.config import read_config
from lown_cli.models.loader import Shards, plan_network
from lown_cli.models.network import TOWER
from tests.support import FAMILIES, PARITY, charts

SHARD = "model-00001-of-00001.safetensors"


def real(family):
    return json.loads((PARITY / family / "real.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEMO_FOLDER, tmp_path / "model")


def edit_tensors(folder, edit):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / SHARD).items()}
    save_file(edit(tensors), folder / SHARD)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_published_tensors_are_exactly_the_networks(family):
    published, shards = real(family), Shards([])
    for name, shape in published["tensors"].items():
        for layer in range(26 if "vision_tower" in name else 32):
            shards.shapes[name.format(i=layer)] = shape
    network = plan_network(read_config(published["config"], "model"), shards)
    assert len(shards.shapes) == 717
    assert len(dict(network.stored_tensors())) == 715  # All but the tower's unused final norm.
    assert network.config.family is PUBLISHED[family].family
    assert (PUBLISHED[family].repo, PUBLISHED[family].revision) == (
        published["repo"],
        published.get("revision"),
    )


@pytest.mark.parametrize(
    ("family", "name", "changes"),
    [
        ("lavida", "x", {"model_type": "llava_llada"}),
        ("lavida", "x", {"architectures": None, "n_kv_heads": None}),
        ("lavida", "lavida-llada-reason", {"mm_spatial_pool_mode": "average"}),
        ("vidlada", "VidLaDA-8B", {"model_type": "llada", "architectures": ["LlavaLLaDAModelLM"]}),
        ("vidlada", "my-llada_video", {"model_type": "llava_llada", "architectures": None}),
        ("vidlada", "x", {"mm_spatial_pool_mode": "average", "mm_newline_position": "frame"}),
    ],
)
def test_other_spellings_are_recognised(family, name, changes):
    assert read_config(real(family)["config"] | changes, name).family.name == family


@pytest.mark.parametrize(
    ("family", "changes", "named"),
    [
        ("llada-v", {"model_type": "qwen2_vl"}, "qwen2_vl"),
        ("llada-v", {"num_key_value_heads": 8}, "num_key_value_heads"),
        ("llada-v", {"hidden_size": None}, "hidden_size"),
        ("llada-v", {"mm_projector_type": "linear"}, "mm_projector_type"),
        ("llada-v", {"image_aspect_ratio": "pad"}, "image_aspect_ratio"),
        ("llada-v", {"image_grid_pinpoints": "(1x1),...,(6x6)"}, "image_grid_pinpoints"),
        ("vidlada", {"rope_scaling": {"type": "linear", "factor": 2}}, "rope_scaling"),
        ("lavida", {"image_aspect_ratio": "square"}, "image_aspect_ratio"),
        ("lavida", {"architectures": ["LlavaDreamForMaskedDiffusion"]}, "Dream"),
        ("lavida", {"weight_tying": True}, "weight_tying"),
    ],
)
def test_what_we_would_run_wrongly_is_refused_by_name(family, changes, named):
    with pytest.raises(LownError, match=named):
        read_config(real(family)["config"] | changes, "model")


def test_a_stated_family_outranks_the_folders_name():
    config = real("llada-v")["config"]
    assert read_config(config, "vs-vidlada", "llada-v").family.name == "llada-v"
    assert read_config(config, "final", "vidlada").family.name == "vidlada"
    assert read_config(real("lavida")["config"], "lavida-llada-1.0-fim").family.name == "lavida-fim"
    with pytest.raises(LownError, match="cannot run as --family lavida"):
        read_config(config, "final", "lavida")


def test_another_model_on_dream_is_not_called_lavida():
    with pytest.raises(LownError, match=r"^Dream-VL-7B is built on Dream"):
        read_config({"architectures": ["DreamVLModel"], "model_type": "dream-vl"}, "Dream-VL-7B")


def test_the_low_resolution_sibling_is_refused_whatever_its_config():
    with pytest.raises(LownError, match="low-resolution"):
        read_config(real("lavida")["config"], "lavida-llada-1.0-lowres")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda t: {k: v for k, v in t.items() if "1.mlp.up_proj" not in k},
            "missing the tensor model.layers.1.mlp.up",
        ),
        (lambda t: t | {"model.layers.0.mlp.up_proj.bias": torch.zeros(1)}, "would not use"),
        (lambda t: t | {"model.norm.weight": torch.zeros(1)}, r"model.norm.weight has shape \[1\]"),
        (lambda t: t | {"lm_head.weight": t["lm_head.weight"].to(torch.int8)}, "stored as I8"),
    ],
)
def test_no_tensor_is_left_unset_or_ignored(folder, edit, message):
    edit_tensors(folder, edit)
    with pytest.raises(LownError, match=message):
        Model(folder).load()


@pytest.mark.parametrize("name", [SHARD, "config.json", "tokenizer.json"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_missing_or_cut_file_is_named(folder, name, damage):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage == "cut":
        (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(LownError, match=name):
        Model(folder).load()


def test_a_resaved_checkpoint_loads(folder, demo):
    shorter = "model.vision_tower.vision_tower."
    edit_tensors(folder, lambda t: {k.replace(TOWER, shorter): v.float() for k, v in t.items()})
    (folder / SHARD).rename(folder / "model.safetensors")
    (folder / "model.safetensors.index.json").unlink()
    with Model(folder, device="cpu") as model:
        assert next(model.answer(charts(1)))["answer"] == next(demo.answer(charts(1)))["answer"]


def test_the_revision_follows_the_weights_and_not_the_folder(folder, demo):
    assert Model(folder).checkpoint.revision == demo.checkpoint.revision
    edit_tensors(folder, lambda t: t | {"model.norm.weight": t["model.norm.weight"] + 1})
    assert Model(folder).checkpoint.revision != demo.checkpoint.revision


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"name": "lladav"}, "Unknown model"),
        ({"name": "./nowhere"}, "Unknown model"),
        ({"device": "cuda:99"}, "Cannot use cuda:99"),
        ({"device": "gpu"}, "Unknown device"),
        ({"dtype": "half"}, "dtype must be one of"),
        ({"device": "cpu", "attention": "varlen"}, "needs CUDA"),
    ],
)
def test_a_wrong_choice_is_explained(keywords, message):
    with pytest.raises(LownError, match=message):
        Model(**({"name": "demo"} | keywords)).load()
