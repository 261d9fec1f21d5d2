"""Each rule against an example worked by hand."""

import math
from dataclasses import asdict

import pytest
import torch

from lown_cli.decoding.at_random import AtRandom
from lown_cli.decoding.baseline import Baseline
from lown_cli.decoding.klass import Klass
from lown_cli.decoding.lown import Lown
from lown_cli.decoding.periodic import Periodic
from lown_cli.decoding.probes import Audit, Dependence, probed
from lown_cli.decoding.routing_only import RoutingOnly
from lown_cli.decoding.schedule import _shifted_curve, quotas
from lown_cli.decoding.threshold import Threshold
from tests.decoding.scripted import (
    MASK,
    STOP,
    drive,
    fixed,
    kinds_of,
    new_slots,
    prediction,
    steps_of,
)

FALLING = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
WORDS = [1, 2, 3, 4, 5, 6]


def test_schedules():
    assert quotas(20, 7) == (3, 3, 3, 3, 3, 3, 2)
    assert quotas(32, 16, 0.33) == (6, 4, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1)


@pytest.mark.parametrize("shift", [0.33, 1 / 3, 1.0, 3.0])
def test_the_shifted_schedule_rounds_as_torch_does(shift):
    for steps in range(1, 101):
        time = torch.linspace(0, 1, steps + 1)
        filled = (100 * (shift * time / (1 + (shift - 1) * time))).floor()
        assert _shifted_curve(100, steps, shift) == [*filled[:-1].tolist(), 100]


def test_baseline_fills_only_what_lies_before_a_stop():
    slots = new_slots(6, 3)
    drive(Baseline().decode(slots), fixed([1, 2, STOP, 4, 5, 6], [0.1, 0.2, 0.9, 0.7, 0.8, 0.7]))
    assert steps_of(slots) == [("FULL", [2, 4]), ("FULL", [1, 0])]
    assert slots.tokens == [1, 2, STOP, MASK, 5, MASK]


def test_lown_looks_first_where_text_alone_is_wrong():
    slots = new_slots(6)
    rounds = drive(Lown().decode(slots), fixed(WORDS, FALLING, text_only=[1, 2, 7, 4, 7, 6]))
    assert steps_of(slots) == [("FULL", [2]), ("text", [0, 1, 3]), ("FULL", [4]), ("text", [5])]
    assert kinds_of(rounds) == ["TF", "T", "T", "F", "T"]


def test_lown_does_not_certify_a_repeated_neighbour_and_knows_it_in_advance():
    slots = new_slots(3)
    rounds = drive(Lown().decode(slots), fixed([1, 1, 2], FALLING, text_only=[1, 1, 2]))
    assert steps_of(slots) == [("FULL", [0]), ("FULL", [1]), ("text", [2])]
    assert kinds_of(rounds) == ["TF", "TF", "T"]


def test_lown_starts_each_block_without_an_anchor_and_checks_neighbours_across_blocks():
    slots, words = new_slots(6, block_length=3), [1, 2, 3, 3, 4, 5]
    drive(Lown().decode(slots), fixed(words, [0.9, 0.8, 0.7, 0.5, 0.6, 0.4], text_only=words))
    assert steps_of(slots) == [
        ("FULL", [0]),
        ("text", [1, 2]),
        ("FULL", [4]),
        ("FULL", [3]),
        ("text", [5]),
    ]


def test_routing_only_keeps_the_baselines_order_and_pace():
    slots = new_slots(4)
    drive(RoutingOnly().decode(slots), fixed(WORDS, FALLING, text_only=[1, 2, 7, 4]))
    assert steps_of(slots) == [("FULL", [0]), ("text", [1]), ("FULL", [2]), ("text", [3])]


def test_threshold_bars_rise_with_rank():
    # The bars for ranks 2, 3 and 4 are 2/3, 3/4 and 4/5. At the end one lone mask is taken along.
    slots = new_slots(6)
    drive(Threshold(1.0).decode(slots), fixed(WORDS, [0.9, 0.8, 0.76, 0.75, 0.3, 0.2]))
    assert steps_of(slots) == [("FULL", [0, 1, 2]), ("FULL", [3]), ("FULL", [4, 5])]


def test_threshold_counts_masks_behind_a_stop_as_remaining():
    slots = new_slots(4)
    drive(Threshold(1.0).decode(slots), fixed([1, 2, STOP, 4], [0.3, 0.2, 0.9, 0.1]))
    assert steps_of(slots) == [("FULL", [2]), ("FULL", [0]), ("FULL", [1])]


def test_lown_with_the_parallel_rule_commits_the_union():
    slots = new_slots(6)
    drive(Lown(1.0).decode(slots), fixed(WORDS, [0.9, 0.8, 0.3, 0.2, 0.1, 0.1], [1, 2, 3, 7, 5, 6]))
    assert steps_of(slots) == [("FULL", [3, 0, 1]), ("text", [2, 4, 5])]


def test_klass_waits_for_steady_confident_slots_and_runs_past_its_schedule():
    def predict(request):
        moved = [0.001] * 7 + [0.5] if request.step else [math.inf] * 8
        confidence = [0.99, 0.98, 0.97, 0.96, 0.95, 0.5, 0.4, 0.94]
        return prediction(request, range(1, 9), confidence, moved)

    slots = new_slots(8, 4)
    drive(Klass(0.9, 0.01, 2).decode(slots), predict)
    assert [positions for _, positions in steps_of(slots)] == [[0, 1], [2, 3], [4], [7, 5], [6]]


def test_periodic_commits_what_text_only_predicts_between_looks():
    slots = new_slots(6)
    drive(Periodic(3).decode(slots), fixed(WORDS, FALLING, text_only=[7] * 6))
    assert slots.tokens == [1, 7, 7, 4, 7, 7]


def test_random_looks_at_about_its_rate_and_repeats_with_its_seed():
    def looks(seed):
        slots = new_slots(400)
        slots.seed = seed
        drive(AtRandom(0.3).decode(slots), fixed([1] * 400, [0.5] * 400, [2] * 400))
        return [commit.full for commit in slots.trace]

    assert looks(b"a") == looks(b"a") != looks(b"b")
    assert looks(b"a")[0]
    assert 90 < sum(looks(b"a")) < 150


def test_the_dependence_probe_counts_disagreements():
    slots, probe = new_slots(6, 3), Dependence()
    drive(probed(Baseline().decode(slots), slots, probe), fixed(WORDS, FALLING, [1, 2, 7, 7, 5, 7]))
    assert asdict(probe) == {"slots": 6, "agreeing_slots": 3, "steps": 3, "dependent_steps": 2}
    assert slots.tokens == WORDS


def test_the_audit_counts_what_a_fresh_look_would_change_by_age():
    def predict(request):
        if request.is_probe:
            return prediction(request, [1, 2, 7, 7, 5, 6], FALLING)
        doubts_slot_3 = not request.full and request.step == 1
        return prediction(request, [1, 2, 3, 8, 5, 6] if doubts_slot_3 else WORDS, FALLING)

    slots, probe = new_slots(6), Audit()
    drive(probed(Lown().decode(slots), slots, probe), predict)
    by_age = {"1": {"accepted": 2, "changed": 1}, "2": {"accepted": 3, "changed": 1}}
    assert asdict(probe) == {"accepted": 5, "changed": 2, "by_age": by_age}
    assert slots.tokens == WORDS
