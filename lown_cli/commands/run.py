"""What the decoding commands do once they know their records."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console
from tqdm import tqdm

from lown_cli.api import Model
from lown_cli.commands.flags import model_keywords
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.records import Entry
from lown_cli.results.output import Output, Stream, open_results
from lown_cli.results.result import Failure, Result, Reused, device_seconds, to_line
from lown_cli.results.sidecars import Sidecars
from lown_cli.results.summary import Summary
from lown_cli.settings.settings import Settings
from lown_cli.terminal import printable, say

ALARMING_FAILURES = 10


def open_model(flags: dict[str, Any]) -> Model:
    model = Model(flags["model"], **model_keywords(flags))
    if notice := model.checkpoint.config.notice:
        say(notice)
    return model


def decode(
    entries: Iterable[Entry],
    flags: dict[str, Any],
    options: dict[str, Any],
    *,
    media_root: Path,
    count_entries: Callable[[], int | None],
    captioning: bool = False,
    sidecars: Sidecars | None = None,
) -> Summary:
    index, parts = flags["shard"]
    # Shards are cut first: which files have a sidecar changes while other shards run.
    entries = islice(entries, index, None, parts)
    if sidecars:
        entries = sidecars.still_needed(entries)
    summary, lacks_trace = Summary(), False
    with open_model(flags) as model:
        settings = model.settings(options, captioning=captioning)
        began = time.perf_counter()
        with _open_output(flags, settings) as output:
            results = model.run(
                entries, settings, media_root, trace=flags["trace"], reuse=output.reuse
            )
            with closing(results), _progress(flags, count_entries) as bar:
                for result in results:
                    output.write(result)
                    summary.add(result)
                    _follow_up(result, summary, sidecars)
                    lacks_trace |= isinstance(result, Reused) and "trace" not in result
                    bar.update()
        seconds = time.perf_counter() - began - model.load_seconds
    Console(stderr=True).print(summary.table(seconds, model.load_seconds))
    if flags["trace"] and lacks_trace:
        say("Some reused answers have no trace. --overwrite decodes them again.")
    return summary


def check_output_is_not(source: Path | None, flags: dict[str, Any]) -> None:
    """`source` is None for standard input."""
    try:
        read = os.stat(source or sys.stdin.fileno())
        written = os.stat(_out_file(flags) or sys.stdout.fileno())
    except OSError:
        return
    if stat.S_ISREG(read.st_mode) and os.path.samestat(read, written):
        raise LownError(f"The output is the input itself ({source or 'standard input'}).")


def _progress(flags: dict[str, Any], count_entries: Callable[[], int | None]) -> tqdm:
    # Results that go to the terminal are their own sign of progress.
    if not sys.stderr.isatty() or (_out_file(flags) is None and sys.stdout.isatty()):
        return tqdm(disable=True)
    index, parts = flags["shard"]
    total = count_entries()
    return tqdm(total=total and len(range(index, total, parts)), unit="item", leave=False)


def _out_file(flags: dict[str, Any]) -> Path | None:
    return None if str(flags["out"]) in ("-", "/dev/stdout") else flags["out"]


def _open_output(flags: dict[str, Any], settings: Settings) -> AbstractContextManager[Output]:
    if path := _out_file(flags):
        return open_results(path, settings, overwrite=flags["overwrite"])
    render = _brief_line if flags["brief"] else to_line
    return nullcontext(Stream(sys.stdout.buffer, "standard output", render))


def _brief_line(result: Result) -> bytes:
    if isinstance(result, Failure):
        line = f"{result['id']}  FAILED  {result['error']}"
    else:
        settings = result["settings"]
        question = result["input"].get(settings["question_key"]) or settings["question"]
        line = (
            f"{result['id']}  {result['full_passes']:2} FULL "
            f"{result['text_only_passes']:2} TEXT-ONLY "
            f"{device_seconds(result):6.3f} s  {question} -> {result['answer']}"
        )
    return printable(line).encode() + b"\n"


def _follow_up(result: Result, summary: Summary, sidecars: Sidecars | None) -> None:
    """The first failure of each cause is told at once, so that nobody waits days to learn of it."""
    if isinstance(result, Failure):
        cause, message = result.cause, result["error"]
    else:
        try:
            if sidecars:
                sidecars.write(result)
            return
        except RecordError as error:
            cause, message = error.cause, str(error)
            summary.failures[cause] += 1
    if summary.failures[cause] == 1:
        say(f"Failed: {message}")
    if summary.failures[cause] == summary.items == ALARMING_FAILURES:
        say(f"The first {summary.items} records all failed ({cause}), so the rest probably will.")
