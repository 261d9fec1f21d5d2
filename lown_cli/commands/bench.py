"""`lown bench`."""

import json
from typing import Any

import click

from lown_cli.bench.workloads import MODES, TOO_SLOW_FOR_A_CPU, WORKLOADS
from lown_cli.commands.flags import engine_flags, json_flag
from lown_cli.options import build
from lown_cli.settings.loading import Placement
from lown_cli.terminal import print_table, say

COLUMNS = {
    "way": ("Way", "{}"),
    "workload": ("Workload", "{}"),
    "mode": ("Mode", "{}"),
    "full_passes": ("FULL", "{}"),
    "text_only_passes": ("TEXT-ONLY", "{}"),
    "seconds_per_item": ("s/item", "{:.3f}"),
    "default_seconds_per_item": ("Default s", "{:.3f}"),
    "gain_over_default": ("Gain", "{:.2f}x"),
    "baseline_seconds_per_item": ("Baseline s", "{:.3f}"),
    "speedup": ("Ratio", "{:.2f}x"),
    "ceiling_share": ("Of ceiling", "{:.0%}"),
    "default_ceiling_share": ("Default's", "{:.0%}"),
    "baseline_ceiling_share": ("Baseline's", "{:.0%}"),
    "peak_memory_gib": ("Peak GiB", "{:.1f}"),
}
MEDIA_COLUMNS = {"media": ("Media", "{}"), "seconds_per_item": ("s/item on one core", "{:.3f}")}


@click.command()
@click.option("--layers", type=click.IntRange(1, 32), help="[default: 32 on CUDA, 2 on a CPU]")
@click.option(
    "--workload",
    type=click.Choice(list(WORKLOADS)),
    multiple=True,
    help="Repeatable. [default: all on CUDA; on a CPU, all but the clip and the paper's captions]",
)
@click.option(
    "--mode",
    type=click.Choice(MODES),
    multiple=True,
    help="One item, a stream of its size, or of mixed sizes. Repeatable. "
    "[default: all on CUDA; alone on a CPU]",
)
@click.option(
    "--items",
    type=click.IntRange(min=1),
    help="Items in a stream. [default: 3 to 64 on CUDA, 4 on a CPU]",
)
@click.option(
    "--photos",
    type=click.IntRange(min=0),
    help="JPEGs with which to measure how busy the device stays. [default: 96 on CUDA, 0 on a CPU]",
)
@click.option(
    "--media/--no-media",
    default=None,
    help="Time the decoding of a photo and a clip. [default: unless --workload or --ways is given]",
)
@click.option("--no-baseline", is_flag=True, help="Skip the stated baseline and the default path.")
@click.option(
    "--ways", is_flag=True, help="Instead, time the worked item under each way of going faster."
)
@engine_flags
@json_flag
def bench(as_json: bool, **flags: Any) -> None:
    """Measure speed against a baseline and the ceiling.

    Builds a model of the real size with random weights, so nothing is downloaded. The dtype
    defaults to float16 on CUDA and bfloat16 on a CPU. With --int8 or another faster path, the
    default path is timed too.
    """
    from lown_cli.bench.run import Bench
    from lown_cli.engine.tuning import Tuning
    from lown_cli.models.cpu import keep_freed_memory
    from lown_cli.models.placement import announcement, choose_device

    placement, tuning = build(Placement, flags), build(Tuning, flags)
    if flags["ways"] and (flags["workload"] or tuning.eight_bit or len(flags["mode"]) > 1):
        raise click.UsageError("--ways takes one --mode, and no --workload, --int8 or --fp8.")
    device = choose_device(placement.device)
    on_gpu = device.type == "cuda"
    dtype = placement.dtype or ("float16" if on_gpu else "bfloat16")
    say(announcement(device, dtype, tuning))
    keep_freed_memory()
    runner = Bench(device, dtype, flags["layers"] or (32 if on_gpu else 2), tuning, flags["items"])
    modes = flags["mode"] or (MODES if on_gpu else ["alone"])
    if flags["ways"]:
        report = runner.ways(modes[0])
    else:
        usual = [name for name in WORKLOADS if on_gpu or name not in TOO_SLOW_FOR_A_CPU]
        photos = 96 * on_gpu if flags["photos"] is None else flags["photos"]
        compared = not flags["no_baseline"]
        report = runner.workloads(flags["workload"] or usual, modes, photos, compared=compared)
    is_whole_run = not (flags["workload"] or flags["ways"])
    if is_whole_run if flags["media"] is None else flags["media"]:
        from lown_cli.bench.media import measure_media

        report["media"] = measure_media()
    if as_json:
        click.echo(json.dumps(report, indent=1))
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    heading = "{hardware}; torch {torch}; {dtype}; {layers} layers"
    if "ceiling_tflops" in report:
        heading += "; ceiling {ceiling_tflops:.3g} TFLOP/s"
    click.echo((heading + "\n{note}\n").format(**report))
    rows = report["results"]
    filled = [key for key in COLUMNS if any(row.get(key) is not None for row in rows)]
    print_table({key: COLUMNS[key] for key in filled}, rows)
    if "media" in report:
        print_table(MEDIA_COLUMNS, report["media"])
    if busy := report.get("photo_folder_busy_share"):
        click.echo(f"\nOn a folder of JPEGs the device was busy {busy:.1%} of the time.")
