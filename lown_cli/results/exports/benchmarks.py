"""Captions in the forms that CapArena's and DeCapBench's own scripts read."""

import json
import re
from pathlib import Path

from lown_cli.errors import LownError
from lown_cli.results.exports.export import Export
from lown_cli.results.files import document
from lown_cli.results.lines import read_results
from lown_cli.results.result import Answer, error_of, is_answer, is_clip


def caparena(export: Export) -> None:
    captions = {image.name: text for image, text in _read_captions(export).items()}
    is_ours = re.compile(rb'\{\s+"[^"]*\.\w+": "').match
    with document(export.out, "a CapArena file", is_ours) as file:
        file.write(json.dumps(captions, indent=2).encode() + b"\n")


def decapbench(export: Export) -> None:
    captions = _read_captions(export)
    is_ours = re.compile(rb'\{"image_path": "[^"]*", "caption": "(?:[^"\\]|\\.)*"\}\n').match
    with document(export.out, "a DeCapBench file", is_ours) as file:
        for image, text in captions.items():
            file.write(json.dumps({"image_path": str(image), "caption": text}).encode() + b"\n")


def _read_captions(export: Export) -> dict[Path, str]:
    """All of them, or none: a score over some would mislead."""
    results = list(read_results(export.results))
    if errors := list(filter(None, map(error_of, results))):
        raise LownError(
            f"{len(errors):,} of {len(results):,} items in {export.results} failed, so a score "
            f"would leave them out. Repeat the command to retry them. The first: {errors[0]}"
        )
    images: dict[str, Path] = {}
    captions = {}
    for answer in filter(is_answer, results):
        image = _only_image(answer)
        if image.name in images:
            raise LownError(
                f"Two captions share the file name {image.name}, by which the benchmarks tell "
                f"images apart: {images[image.name]} and {image}."
            )
        images[image.name] = image
        captions[image] = answer["answer"]
    export.written = len(captions)
    return captions


def _only_image(answer: Answer) -> Path:
    match answer["media"]:
        case [{"path": str(path)} as media] if "record" not in media:
            if not is_clip(answer) and not answer["input"].get("video"):
                return Path(path)
    raise LownError(f"Item {answer['id']!r} is not the caption of one image file.")
