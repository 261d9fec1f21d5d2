"""The text of the demo model's training examples: prompts, and answers with some words masked."""

from dataclasses import dataclass, field
from random import Random
from string import ascii_uppercase

from lown_cli.demo import choices
from lown_cli.demo.pictures import CLIP_QUESTIONS, Chart, Exchange, Motion
from lown_cli.models.prompt import Turn, Vocabulary, split_question

CHART_KINDS = {
    **{"tallest": 2, "shortest": 3, "count": 1, "height": 2, "describe": 2},
    **{"list": 4, "pair": 2, "presence": 2},
}
# Most of these are unknown to the model, as most words of a system prompt or a hint will be.
_ASIDE_WORDS = ("Be", "brief", "Look", "at", "the", "a", "bars", "chart", "are", "in", "Hint:")


@dataclass
class Text:
    before: list[int]  # the prompt, on either side of the picture
    after: list[int]
    target: list[int]
    shown: list[int]
    weights: list[float]
    # With options: what some rows should know before the last layer, and the right option's row.
    # Both count rows back from the end.
    clues: dict[int, int] = field(default_factory=dict)
    right_row: int | None = None

    @property
    def tokens(self) -> list[int]:
        return self.before + self.after + self.shown


class Texts:
    def __init__(self, vocabulary: Vocabulary, rng: Random) -> None:
        self.vocabulary, self.rng = vocabulary, rng
        words = (*choices.OPTION_WORDS, "then", "solid")
        self.picture_words = {vocabulary.encode(" " + word)[0] for word in words}

    def draw(self, scenes: list[Chart] | list[Motion], task: str) -> list[Text]:
        """A batch holds one task, so that its texts are of much the same length."""
        rng = self.rng
        if task == "choice":
            return [self._choice(scene) for scene in scenes]
        if task == "form":
            return [self._form(scene) for scene in scenes]
        length = 16 if rng.random() < 0.8 else rng.choice((2, 4, 8, 12, 20, 24, 32, 32, 64, 128))
        texts = []
        for scene in scenes:
            exchange = self._ask(scene)
            question = self._as_typed(exchange.question)
            if rng.random() < 0.05:
                question += "\nAnswer in one sentence. /no_think"
            elif rng.random() < 0.08:
                question += "<image>"
            prompt = (
                self._follow_up(self._ask(scene), question)
                if task == "follow-up"
                else self.vocabulary.prompt(question, 1)
            )
            if task != "sentence" and rng.random() < 0.4:
                self._change_system_prompt(prompt[0])
            texts.append(self._masked(prompt, exchange, length))
        return texts

    def _ask(self, scene: Chart | Motion) -> Exchange:
        kinds = CHART_KINDS if isinstance(scene, Chart) else dict.fromkeys(CLIP_QUESTIONS, 1)
        return scene.ask(self.rng.choices(list(kinds), list(kinds.values()))[0], self.rng)

    def _as_typed(self, question: str) -> str:
        """Sometimes as people type: in lower case, or unpunctuated."""
        if self.rng.random() < 0.1:
            question = question.lower()
        return question[:-1] if self.rng.random() < 0.1 else question

    def _aside(self) -> str:
        rng = self.rng
        words = [rng.choice(" " * 7 + "\n") + rng.choice(_ASIDE_WORDS) for _ in range(6)]
        return "".join(words[: rng.randint(1, 6)]).strip() + "."

    def _change_system_prompt(self, opening: list[int]) -> None:
        end = opening.index(self.vocabulary.end_of_turn)
        opening[end - 1 : end] = self.vocabulary.encode("\n\n" + self._aside())

    def _follow_up(self, earlier: Exchange, question: str) -> list[list[int]]:
        is_brief = isinstance(earlier.reference, str) and self.rng.random() < 0.3
        marker = "<image>" if "<image>" in question else ""
        turns = [
            Turn("user", tuple(split_question(earlier.question + marker, 1))),
            Turn("assistant", (str(earlier.reference) if is_brief else earlier.answer,)),
            Turn("user", (question.removesuffix(marker),)),
        ]
        return self.vocabulary.conversation(turns)

    def _masked(self, prompt: list[list[int]], exchange: Exchange, length: int) -> Text:
        """The few words that need the picture carry all the signal: mask and weigh them more."""
        rng, stop = self.rng, self.vocabulary.end_of_turn
        target = (self.vocabulary.encode(exchange.answer) + [stop] * length)[:length]
        share = min(1.0, rng.uniform(0.1, 1.3))
        picture_share = max(share, rng.choice((0.0, 1.0, 1.0)))
        if isinstance(exchange.reference, list):
            picture_share = 0.6  # Words that depend on one another must often see one another.
        return self._text(prompt, target, share, picture_share)

    def _text(
        self, prompt: list[list[int]], target: list[int], share: float, picture_share: float
    ) -> Text:
        stop = self.vocabulary.end_of_turn
        shown, weights = [], []
        for token in target:
            needs_picture = token in self.picture_words
            is_masked = self.rng.random() < (picture_share if needs_picture else share)
            shown.append(self.vocabulary.mask if is_masked else token)
            weights.append(is_masked * (5.0 if needs_picture else 0.3 if token == stop else 1.0))
        return Text(prompt[0], prompt[1], target, shown, weights)

    def _form(self, scene: Chart | Motion) -> Text:
        """An answer with no slot to spare. Its given words may ask more than the question does."""
        rng, exchange = self.rng, self._ask(scene)
        question, answer = exchange.question, exchange.answer
        if exchange.reference not in ("yes", "no") and rng.random() < 0.5:
            question = scene.ask("describe", rng).question
            if isinstance(scene, Chart) and rng.random() < 0.3:
                colour, count = (scene.ask(kind, rng).reference for kind in ("tallest", "count"))
                answer = f"Colour: {rng.choice(('', 'solid '))}{colour}. Count: {count}."
        share = rng.choice((0.0, rng.random())) if question == exchange.question else 0.0
        if answer != exchange.answer:
            share = 0.0
        target = [*self.vocabulary.encode(answer), self.vocabulary.end_of_turn]
        return self._text(self.vocabulary.prompt(self._as_typed(question), 1), target, share, 0.85)

    def _choice(self, scene: Chart | Motion) -> Text:
        rng, vocabulary = self.rng, self.vocabulary
        kinds = choices.CHART_CHOICES if isinstance(scene, Chart) else choices.CLIP_CHOICES
        exchange = scene.ask(rng.choice(kinds), rng)
        right = str(exchange.reference)
        options = choices.mixed_options(right, rng)
        style = rng.choices(range(3), (5, 1, 1))[0]
        spelt = [choices.spellings(option)[style] for option in options]
        question = self._as_typed(exchange.question) + choices.lettered(spelt)
        if rng.random() < 0.1:
            question = f"{self._aside()}\n{question}"
        before, after = vocabulary.prompt(question + rng.choice((" /no_think",) * 5 + ("",)), 1)
        if rng.random() < 0.05:
            self._change_system_prompt(before)
        letters = ascii_uppercase[: len(options)]
        # An option's first word follows the token that opens it.
        rows = [
            after.index(vocabulary.encode(f"\n{letter}.")[0]) + 1 - len(after) - 2
            for letter in letters
        ]
        ids = [vocabulary.encode(letter)[0] for letter in letters]
        clues = dict(zip(rows, ids, strict=True)) | {-2: vocabulary.encode(" " + right)[0]}
        place = options.index(right)
        target = [ids[place], vocabulary.end_of_turn]
        return Text(before, after, target, [vocabulary.mask] * 2, [1.0, 0.1], clues, rows[place])
