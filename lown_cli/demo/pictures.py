"""The demo model's world: bar charts, clips of a moving shape, and what can be asked of them."""

from dataclasses import dataclass
from itertools import permutations
from random import Random

from PIL import Image, ImageDraw

COLOURS = {
    "red": (215, 40, 40),
    "green": (40, 160, 60),
    "blue": (40, 80, 220),
    "yellow": (240, 215, 40),
    "purple": (140, 50, 180),
    "orange": (250, 135, 20),
    "black": (25, 25, 25),
    "pink": (250, 150, 200),
}
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight")
VERDICTS = ("yes", "no")
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}

# Each kind of question, in the ways that it may be worded.
CHART_QUESTIONS = {
    "tallest": ("Which bar is tallest?", "Which bar is the tallest?", "Which bar is highest?"),
    "shortest": ("Which bar is shortest?", "Which bar is the shortest?", "Which bar is lowest?"),
    "count": ("How many bars are there?", "How many bars does the chart have?"),
    "height": ("How tall is the tallest bar?", "How high is the highest bar?"),
    "describe": (
        "Describe this chart.",
        "Describe the image in detail.",
        "Describe this image in one sentence.",
        "What is shown?",
    ),
    "list": ("List the bars.", "What colours are the bars?"),
    "pair": ("Name two of the bars.", "Name any two bars."),
    "presence": ("Is there a {} bar?", "Is there a {} bar in the chart?", "Is any bar {}?"),
}
CLIP_QUESTIONS = {
    "direction": ("Which way does the shape move?", "Which way does it move?"),
    "colour": ("What colour is the shape?", "What colour is it?"),
    "describe": (
        "Describe the video in detail.",
        "Describe this video in one sentence.",
        "What happens?",
        "What moves?",
    ),
}


@dataclass(frozen=True)
class Exchange:
    question: str
    answer: str
    # The word or phrase that a right answer contains, or a list of them if several are right.
    reference: str | list[str]


@dataclass(frozen=True)
class Chart:
    colours: list[str]
    heights: list[int]  # all different, from 1 to 8
    bar_width: float  # as a share of the room that each bar has
    paper: int

    @classmethod
    def random(cls, rng: Random) -> "Chart":
        count = rng.randint(2, 5)
        colours, heights = rng.sample(list(COLOURS), count), rng.sample(range(1, 9), count)
        return cls(colours, heights, rng.uniform(0.6, 0.8), rng.randint(240, 255))

    def draw(self, size: int) -> Image.Image:
        image = Image.new("RGB", (size, size), (self.paper,) * 3)
        draw = ImageDraw.Draw(image)
        unit, room = size / 9, size / len(self.colours)
        for place, (colour, height) in enumerate(zip(self.colours, self.heights, strict=True)):
            middle, half = (place + 0.5) * room, self.bar_width * room / 2
            draw.rectangle(
                (middle - half, (8.5 - height) * unit, middle + half, 8.5 * unit), COLOURS[colour]
            )
        draw.line((0, 8.5 * unit, size, 8.5 * unit), (120, 120, 120), max(1, size // 108))
        return image

    def ask(self, kind: str, rng: Random) -> Exchange:
        question = rng.choice(CHART_QUESTIONS[kind])
        if kind == "pair":
            pairs = [" and ".join(pair) for pair in permutations(self.colours, 2)]
            return Exchange(question, f"Two of the bars are {rng.choice(pairs)}.", pairs)
        if kind == "presence":
            absent = [colour for colour in COLOURS if colour not in self.colours]
            verdict, colours = rng.choice((("yes", self.colours), ("no", absent)))
            question = question.format(rng.choice(colours))
            return Exchange(question, f"The answer is {verdict}.", verdict)
        tallest = self.colours[self.heights.index(max(self.heights))]
        shortest = self.colours[self.heights.index(min(self.heights))]
        count = NUMBERS[len(self.colours) - 1]
        listed = " then ".join(self.colours)
        sentence, reference = {
            "tallest": ("The tallest bar in the chart is {}.", tallest),
            "shortest": ("The shortest bar in the chart is {}.", shortest),
            "count": ("There are {} bars in the chart.", count),
            "height": ("The tallest bar has a height of {}.", NUMBERS[max(self.heights) - 1]),
            "describe": ("A chart of {}.", f"{count} bars where the tallest is {tallest}"),
            "list": ("The bars are {}.", listed),
        }[kind]
        return Exchange(question, sentence.format(reference), reference)


@dataclass(frozen=True)
class Motion:
    colour: str
    direction: str
    is_round: bool
    radius: float  # this and the next are shares of the frame's side
    lane: float
    paper: int

    @classmethod
    def random(cls, rng: Random) -> "Motion":
        return cls(
            rng.choice(list(COLOURS)),
            rng.choice(list(DIRECTIONS)),
            rng.random() < 0.5,
            rng.uniform(0.12, 0.17),
            rng.uniform(0.35, 0.65),
            rng.randint(240, 255),
        )

    def draw(self, size: int, progress: float) -> Image.Image:
        """The frame at `progress`, from 0 to 1, of the way across."""
        image = Image.new("RGB", (size, size), (self.paper,) * 3)
        x, y = (
            0.5 + step * 0.66 * (progress - 0.5) if step else self.lane
            for step in DIRECTIONS[self.direction]
        )
        box = [
            size * edge
            for sign in (-1, 1)
            for edge in (x + sign * self.radius, y + sign * self.radius)
        ]
        draw = ImageDraw.Draw(image)
        (draw.ellipse if self.is_round else draw.rectangle)(box, COLOURS[self.colour])
        return image

    def ask(self, kind: str, rng: Random) -> Exchange:
        sentence, reference = {
            "direction": ("The shape in the clip moves {}.", self.direction),
            "colour": ("The shape in the clip is {}.", self.colour),
            "describe": ("A clip where one {}.", f"{self.colour} shape moves {self.direction}"),
        }[kind]
        return Exchange(rng.choice(CLIP_QUESTIONS[kind]), sentence.format(reference), reference)
