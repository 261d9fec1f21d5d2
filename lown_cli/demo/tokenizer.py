"""The demo model's word-level tokenizer."""

import re
from random import Random
from string import ascii_uppercase

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from lown_cli.demo.choices import INSTRUCTION, OPTION_WORDS, spellings
from lown_cli.demo.pictures import CHART_QUESTIONS, CLIP_QUESTIONS, Chart, Motion
from lown_cli.models.family import SPECIAL_TOKENS
from lown_cli.models.prompt import SYSTEM_PROMPT

UNKNOWN = "<|unknown|>"
# The system prompt is one token, so that the picture dominates a pass as it does at full size.
# So are the instruction after options, and what opens each option.
_WORD = "|".join(
    [
        *(text.replace(".", r"\.") for text in ("\n\n" + SYSTEM_PROMPT, INSTRUCTION)),
        r"\n\n|\n[A-Z]\.| ?\w+| ?[^\w\s]|\s",
    ]
)


def build_tokenizer() -> Tokenizer:
    rng = Random(0)
    texts = ["system", "user", "assistant", "\n\n", "\n\n" + SYSTEM_PROMPT]
    texts += ["\n", INSTRUCTION, "Colour: solid. Count:"]
    texts += [f"{letter}\n{letter}." for letter in ascii_uppercase]
    texts += [" " + spelling for word in OPTION_WORDS for spelling in spellings(word)]
    for _ in range(300):
        exchanges = [Chart.random(rng).ask(kind, rng) for kind in CHART_QUESTIONS]
        exchanges += [Motion.random(rng).ask(kind, rng) for kind in CLIP_QUESTIONS]
        for exchange in exchanges:
            texts += [exchange.question, exchange.question.lower(), exchange.answer]
    words = sorted({word for text in texts for word in re.findall(_WORD, text)})
    vocabulary = {word: index for index, word in enumerate([UNKNOWN, *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "isolated")
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens([UNKNOWN, *SPECIAL_TOKENS])
    return tokenizer
