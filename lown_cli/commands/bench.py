"""`lown bench`."""

import json
from typing import Any

import click

from lown_cli.bench.workloads import MODES, WORKLOADS
from lown_cli.commands.flags import engine_flags, json_flag
from lown_cli.options import build
from lown_cli.settings.loading import Placement
from lown_cli.terminal import print_table

COLUMNS = {
    "workload": ("Workload", "{}"),
    "mode": ("Mode", "{}"),
    "full_passes": ("FULL", "{}"),
    "text_only_passes": ("TEXT-ONLY", "{}"),
    "seconds_per_item": ("s/item", "{:.3f}"),
    "baseline_seconds_per_item": ("Baseline s", "{:.3f}"),
    "speedup": ("Ratio", "{:.2f}x"),
    "ceiling_share": ("Of ceiling", "{:.0%}"),
    "baseline_ceiling_share": ("Baseline's", "{:.0%}"),
    "peak_memory_gib": ("Peak GiB", "{:.1f}"),
}


@click.command()
@click.option("--layers", type=click.IntRange(1, 32), help="[default: 32 on CUDA, 2 on a CPU]")
@click.option(
    "--workload",
    type=click.Choice(list(WORKLOADS)),
    multiple=True,
    help="Repeatable. [default: all on CUDA; all but video on a CPU]",
)
@click.option(
    "--mode",
    type=click.Choice(MODES),
    multiple=True,
    help="One item, a stream of its size, or of mixed sizes. Repeatable. "
    "[default: all on CUDA; alone and mixed on a CPU]",
)
@click.option(
    "--items",
    type=click.IntRange(min=1),
    help="Items in a stream. [default: 3 to 64 on CUDA, 2 on a CPU]",
)
@click.option(
    "--photos",
    type=click.IntRange(min=0),
    help="JPEGs with which to measure how busy the device stays. [default: 96 on CUDA, 0 on a CPU]",
)
@click.option("--no-baseline", is_flag=True, help="Skip the stated baseline.")
@engine_flags
@json_flag
def bench(as_json: bool, **flags: Any) -> None:
    """Measure speed against a baseline and the ceiling.

    Builds a model of the real size with random weights, so nothing is downloaded. The dtype
    defaults to float16 on CUDA and bfloat16 on a CPU.
    """
    from lown_cli.bench.run import Bench
    from lown_cli.engine.tuning import Tuning
    from lown_cli.models.placement import choose_device

    placement = build(Placement, flags)
    device = choose_device(placement.device)
    on_gpu = device.type == "cuda"
    report = Bench(
        device,
        dtype=placement.dtype or ("float16" if on_gpu else "bfloat16"),
        layers=flags["layers"] or (32 if on_gpu else 2),
        tuning=build(Tuning, flags),
        workloads=flags["workload"] or [name for name in WORKLOADS if on_gpu or name != "video"],
        modes=flags["mode"] or [mode for mode in MODES if on_gpu or mode != "stream"],
        items=flags["items"],
        photos=96 * on_gpu if flags["photos"] is None else flags["photos"],
        with_baseline=not flags["no_baseline"],
    ).run()
    if as_json:
        click.echo(json.dumps(report, indent=1))
        return
    click.echo(
        "{hardware}; torch {torch}; {dtype}; {layers} layers; "
        "ceiling {ceiling_tflops:.3g} TFLOP/s\n{note}\n".format(**report)
    )
    print_table(COLUMNS, report["results"])
    if (busy := report["photo_folder_busy_share"]) is not None:
        click.echo(f"\nOn a folder of JPEGs the device was busy {busy:.1%} of the time.")
