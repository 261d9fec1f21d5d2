"""What must hold for any predictions at all."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lown_cli.decoding.baseline import Baseline
from lown_cli.decoding.klass import Klass
from lown_cli.decoding.lown import Lown
from lown_cli.decoding.probes import Audit, Dependence, probed
from lown_cli.decoding.rules import RULES
from lown_cli.decoding.schedule import quotas
from tests.decoding.scripted import MASK, STOP, drive, new_slots, prediction

# Every declared rule with its defaults, and options that reach branches which those do not.
DECODERS = {name: rule() for name, rule in RULES.items()} | {
    "lown with factor": Lown(1.0),
    "lenient klass": Klass(0.5, 0.5, 1),
}


@st.composite
def budgets(draw):
    blocks, block_length = draw(st.integers(1, 3)), draw(st.integers(1, 12))
    steps = draw(st.integers(1, block_length))
    shift = draw(st.none() | st.floats(0.01, 100))
    return blocks * block_length, blocks * steps, block_length, shift


def noisy(seed):
    """Mostly stable, with few distinct tokens and confidences, so that repeats and ties abound."""
    usual = Random(seed).choices(range(6), [1, 5, 5, 5, 5, 5], k=36)

    def predict(request):
        rng = Random(f"{seed} {request.full} {request.tokens}")
        tokens = [token if rng.random() < 0.8 else rng.randrange(6) for token in usual]
        return prediction(request, tokens, *(rng.choices([0.2, 0.7, 1.0], k=36) for _ in "ab"))

    return predict


@pytest.mark.parametrize("name", DECODERS)
@given(budget=budgets(), seed=st.integers())
def test_every_open_slot_is_filled_once_within_the_budget(name, budget, seed):
    slots = new_slots(*budget)
    drive(DECODERS[name].decode(slots), noisy(seed))
    answer = slots.tokens[: slots.tokens.index(STOP)] if STOP in slots.tokens else slots.tokens
    assert MASK not in answer
    committed = [slot for commit in slots.trace for slot in commit.positions]
    assert sorted(committed) == [slot for slot, token in enumerate(slots.tokens) if token != MASK]
    length, steps, block_length, _ = budget
    blocks = [slot // block_length for slot in committed]
    assert blocks == sorted(blocks)
    assert len(slots.trace) <= (steps if DECODERS[name].meets_quota else length)


@pytest.mark.parametrize("name", [name for name in DECODERS if name not in ("periodic", "random")])
@given(budget=budgets(), seed=st.integers())
def test_every_committed_token_came_from_the_latest_full_pass(name, budget, seed):
    slots, predict, looks = new_slots(*budget), noisy(seed), {}

    def recording(request):
        if request.full:
            looks[len(slots.trace)] = predict(request)
        return predict(request)

    drive(DECODERS[name].decode(slots), recording)
    for step, commit in enumerate(slots.trace):
        assert commit.full == (step in looks)
        anchor = looks[max(look for look in looks if look <= step)]
        assert all(slots.tokens[slot] == anchor.tokens[slot] for slot in commit.positions)


@pytest.mark.parametrize(
    ("decoder", "probe"), [(Baseline().decode, Dependence), (Lown().decode, Audit)]
)
@given(budget=budgets(), seed=st.integers())
def test_a_probe_changes_nothing(decoder, probe, budget, seed):
    plain, watched = new_slots(*budget), new_slots(*budget)
    drive(decoder(plain), noisy(seed))
    drive(probed(decoder(watched), watched, probe()), noisy(seed))
    assert (watched.tokens, watched.trace) == (plain.tokens, plain.trace)


@given(budget=budgets())
def test_quotas_cover_the_length_exactly(budget):
    length, steps, _, shift = budget
    widths = quotas(length, steps, shift)
    assert (len(widths), sum(widths)) == (steps, length)
    assert min(widths) >= 1
