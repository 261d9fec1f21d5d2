"""Captions in the forms that CapArena's and DeCapBench's own scripts read."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from lown_cli.errors import LownError
from lown_cli.results.files import write_document
from lown_cli.results.result import Result, read_results

Captions = Mapping[Path, str]


def _caparena(captions: Captions) -> str:
    return json.dumps({image.name: text for image, text in captions.items()}, indent=2) + "\n"


def _decapbench(captions: Captions) -> str:
    rows = ({"image_path": str(image), "caption": text} for image, text in captions.items())
    return "".join(json.dumps(row) + "\n" for row in rows)


FORMATS: dict[str, Callable[[Captions], str]] = {"caparena": _caparena, "decapbench": _decapbench}


def export_captions(results: Path, benchmark: str, out: Path) -> int:
    """Returns how many were written. Nothing is written unless all can be."""
    captions = _read_captions(results)
    write_document(out, FORMATS[benchmark](captions), sources=[results])
    return len(captions)


def _read_captions(path: Path) -> Captions:
    results = list(read_results(path))
    if not results:
        raise LownError(f"{path} holds no results.")
    if errors := [result["error"] for result in results if "error" in result]:
        raise LownError(
            f"{len(errors):,} of {len(results):,} items in {path} failed, so a score would leave "
            f"them out. Repeat the caption command to retry them. The first: {errors[0]}"
        )
    images: dict[str, Path] = {}
    captions = {}
    for result in results:
        image = _only_image(result)
        if image.name in images:
            raise LownError(
                f"Two captions share the file name {image.name}, by which the benchmarks tell "
                f"images apart: {images[image.name]} and {image}."
            )
        images[image.name] = image
        captions[image] = result["answer"]
    return captions


def _only_image(result: Result) -> Path:
    match result:
        case {"media": [{"path": str(path)}]} if not result["input"].get("video"):
            return Path(path)
    raise LownError(f"Item {result['id']!r} is not the caption of one image file.")
