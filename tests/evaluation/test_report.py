"""The report, in a real browser."""

import json
import shutil
import tarfile
from itertools import combinations
from math import dist

import pytest
from PIL import Image

from tests.support import DATA, SAMPLES, charts, read_jsonl, write_jsonl

HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> $data &amp;"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


@pytest.fixture
def report(page, lown, tmp_path):
    trouble = []

    def on_error(error):
        trouble.append(error)

    def on_request(request):
        if not request.url.startswith(("data:", "file:")):
            trouble.append(request.url)

    def report(*runs, options=(), width=1280):
        """Each run is a file, or its results."""
        paths = [
            write_jsonl(tmp_path / f"run{n}.jsonl", run) if isinstance(run, list) else run
            for n, run in enumerate(runs)
        ]
        report.notes = lown("report", *paths, "--out", tmp_path / "report.html", *options).stderr
        page.set_viewport_size({"width": width, "height": 720})
        page.goto("about:blank")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    page.on("pageerror", on_error)
    page.on("request", on_request)
    yield report
    page.remove_listener("pageerror", on_error)
    page.remove_listener("request", on_request)
    assert trouble == []


@pytest.fixture(scope="module")
def made(model_of):
    """Makes results that say what a test needs. The reference is "red"."""
    [result] = model_of("demo").answer(charts(1))

    def made(id, answer="red", **changes):
        usual = {"id": id, "question": f"Which {id}?", "confidence": {"mean": 1, "min": 1}}
        record = {"id": id, "reference": "red"}
        return result | usual | {"answer": answer, "input": record} | changes

    return made


def shown_ids(page):
    return page.locator("#items .id").all_inner_texts()


def filtered(page, show):
    page.select_option("#show", show)
    return shown_ids(page)


def column(page, title):
    """Of all the tables of runs."""
    cells = []
    for table in page.locator("#runs table").all():
        titles, *rows = (text.split("\t") for text in table.locator("tr").all_inner_texts())
        places = [at for at, each in enumerate(titles) if each.startswith(title)]
        cells += [row[at] for row in rows for at in places]
    return cells


def test_failures_and_differences_come_first_and_text_stays_text(report, demo):
    records = [*charts(3), {"id": HOSTILE, "image": "<b>gone", "question": HOSTILE}]
    baseline, ours = (list(demo.answer(records, decoder=name)) for name in ("baseline", "lown"))
    ours[2]["answer"] = HOSTILE
    page = report(baseline, ours[::-1])
    assert shown_ids(page) == [HOSTILE, "q2", "q0", "q1"]
    assert HOSTILE in page.locator(".item").nth(1).inner_text()
    assert page.evaluate("window.ran") is None
    assert column(page, "Score") == ["75.0%", "50.0%"]
    assert filtered(page, "differ") == ["q2"]
    assert "A FULL pass reads the image" in page.inner_text("body")


def test_the_figures_are_those_of_the_comparison(report, lown, tmp_path):
    # No answer contains its reference, and only `exact` overlooks the punctuation.
    whole = charts(1)[0] | {"gold": "The tallest bar in the chart is red!!"}
    inputs = [write_jsonl(tmp_path / "in.jsonl", [whole, charts(2)[1] | {"gold": "no"}])]
    rows, copy = [], shutil.copytree(SAMPLES / "charts", tmp_path / "copy")
    for options in (
        ("--metric", "exact", "--reference-key", "gold"),
        ("--limit", 3, "--max-tiles", 0),
    ):
        common = ("--model", "demo", "--out", tmp_path / "runs", "--json")
        rows += json.loads(lown("compare", *inputs, *common, *options).stdout)["results"]
        inputs = [SAMPLES / "charts", copy]
    files = [tmp_path / row["file"] for row in rows]
    unused = write_jsonl(tmp_path / "runs" / "in.unused.jsonl", read_jsonl(files[0]))
    page = report(*files, unused, tmp_path / "runs" / "comparison.json")
    shown = page.evaluate("groups.flatMap((group) => group.runs)")
    for row, run in zip(rows, shown, strict=True):
        figures = row.keys() - {"input", "setting", "file"}
        assert {key: run[key] for key in figures} == {key: row[key] for key in figures}
        assert run["name"] == row["setting"]
    assert column(page, "Score (exact)") == ["50.0%"] * 2
    assert column(page, "Similarity") == [f"{row['score']:.1%}" for row in rows[2:]]
    assert json.loads(lown("score", files[1], "--json").stdout)["score"] == 0.5
    page.select_option("#input", "1")
    assert len(shown_ids(page)) == 3


def test_a_run_is_named_by_its_own_settings(report, demo):
    runs = [
        {"decoder": "baseline", "cache": "fast-dllm"},
        {"decoder": "baseline"},
        {"max_looks": 1, "steps": 8},
    ]
    page = report(*(list(demo.answer(charts(1), **options)) for options in runs))
    assert column(page, "Run") == [
        "1. baseline cache=fast-dllm",
        "2. baseline",
        "3. lown max-looks=1 steps=8",
    ]
    assert column(page, "Gain over run 2")[1] == ""


def test_captions_of_two_folders_are_kept_apart_and_claim_no_quality(report, demo, tmp_path):
    runs = []
    for name, record in zip("ab", charts(2), strict=True):
        (tmp_path / name).mkdir()
        shutil.copy(record["image"], tmp_path / name / "1.png")
        asked = [{"image": "1.png", "question": "What?"}]
        runs.append(list(demo.answer(asked, media_root=tmp_path / name)))
    page = report(*runs)
    assert page.locator(".item").count() == 2
    assert "%" not in page.inner_text("#runs")


def test_two_prompts_on_the_same_records_stand_side_by_side(report, made):
    page = report([made("a")], [made("a", question="In a word?")])
    assert page.locator(".item").count() == 1
    assert "In a word?" in page.locator(".answer").nth(1).inner_text()


def test_wrong_in_every_run_includes_answers_that_differ(report, made):
    failure = {key: made("d")[key] for key in ("id", "settings", "input")} | {"error": "Gone."}
    one = [made("a", "blue"), made("b", "blue"), made("c", "blue"), failure]
    page = report(one, [made("a", "blue"), made("b", "pink"), made("c"), made("d", "blue")])
    assert filtered(page, "all-wrong") == ["d", "b", "a"]
    assert filtered(page, "failed") == ["d"]


def test_two_of_many_runs_can_be_set_against_each_other(report, made):
    answers = [("red", "no"), ("red", "red"), ("no", "red"), *[("red", "red")] * 7]
    page = report(*([made("a", a), made("b", b)] for a, b in answers))
    page.select_option("#one", "0")
    page.select_option("#other", "2")
    assert (filtered(page, "one"), filtered(page, "other")) == (["a"], ["b"])
    assert page.locator("#show option:checked").inner_text() == "Run 3 right, run 1 wrong (1)"
    assert page.locator(".answer").count() == 2
    badges = page.locator(".trade .badge").evaluate_all(
        "all => all.map((each) => [each.cx.baseVal.value, each.cy.baseVal.value])"
    )
    assert len(badges) == 10
    assert min(dist(*pair) for pair in combinations(badges, 2)) >= 18


def test_cut_off_looping_and_doubtful_answers_are_marked_and_filtered(report, made):
    page = report(
        [
            made("fine"),
            made("doubtful", confidence={"mean": 0.9, "min": 0.3}),
            made("cut", finish="length"),
            made("loops", "red red red red red"),
        ]
    )
    assert page.locator(".flag").all_inner_texts() == ["cut off", "looping", "doubtful"]
    page.select_option("#order", "doubt")
    assert shown_ids(page)[0] == "doubtful"
    for name in ("cut", "loops", "doubtful"):
        assert filtered(page, name) == [name]
    page.fill("#doubt", "0.2")
    assert shown_ids(page) == []


@pytest.mark.parametrize(
    ("tokens", "marked"),
    [
        ([" A", " ta", "ll", "\n", "red", " bar", "."], ["tall", "red"]),
        (["😀 ", "一番高い棒は", "赤", "い", "色", "です", "。"], ["赤い色"]),
    ],
)
def test_words_that_needed_a_look_are_marked(report, made, tokens, marked):
    trace = [{"full": True, "positions": [2, 3, 4]}, {"full": False, "positions": [0, 1, 5, 6]}]
    page = report([made("a", "".join(tokens).strip(), tokens=tokens, trace=trace)])
    assert page.locator("#items mark").all_inner_texts() == marked


def test_a_large_file_is_paged_and_searched_and_back_restores_it(report, made):
    results = [made(f"item-{n}", "red" if n % 2 else "no") for n in range(5000)]
    page = report(results, options=("--thumbnails", 10))
    assert (len(shown_ids(page)), page.locator("#items img").count()) == (50, 10)
    page.fill("#search", " ITEM-4999 ")
    assert shown_ids(page) == ["item-4999"]
    page.fill("#search", "item-1")
    filtered(page, "wrong")
    page.locator(".item").last.scroll_into_view_if_needed()
    assert page.locator("#next").bounding_box()["y"] < 50
    page.click("#next")
    assert 0 < page.locator(".item").first.bounding_box()["y"] < 100
    before = shown_ids(page)
    page.goto("about:blank")
    page.go_back()
    assert (shown_ids(page), page.inner_text("#count")) == (before, "51 to 100 of 555")


@pytest.mark.parametrize("width", [1280, 375])
def test_answers_stay_on_the_screen(report, made, width):
    crowded = made("x" * 500, question="word " * 5000 + "y" * 500)
    crowded["media"] = 12 * crowded["media"]
    page = report([crowded], [crowded], width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    item, last = (page.locator(name).last.bounding_box() for name in (".item", ".answer"))
    assert item["height"] < 400
    assert last["x"] + last["width"] <= width
    assert page.locator(".answer .run").count() == 2
    page.click("text=and 8 more")
    assert page.inner_text("#place") == "Picture 5 of 12"


def enlarged_width(page):
    page.click(".media button")
    return page.locator("#stage img").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )


def test_a_document_can_be_enlarged_from_the_page_or_else_from_its_file(report, demo, tmp_path):
    Image.new("RGB", (1200, 1600), "white").save(path := tmp_path / "page.jpg")
    results = list(demo.answer([{"image": str(path), "question": "What?"}], length=1))
    page = report(results)
    assert enlarged_width(page) == 1200
    page.click("#stage img")
    assert page.locator("#stage img").bounding_box()["width"] == 1200
    assert "What?" in page.inner_text("#said")
    page = report(results, options=("--picture-megabytes", 0))
    page.click(".media button")
    page.wait_for_selector(f"#stage img[src='{path.as_uri()}']")
    path.unlink()
    page.reload()
    assert enlarged_width(page) == 180
    assert page.get_attribute("#original", "href") == path.as_uri()


def test_a_clip_plays_the_frames_that_the_model_saw(report, demo):
    [result] = demo.answer(read_jsonl(SAMPLES / "clips.jsonl")[:1], media_root=SAMPLES, frames=12)
    page = report([result])
    assert page.locator(".media img").count() == 6
    page.click(".media button")
    assert page.locator("#strip img").count() == len(set(result["media"][0]["frames"])) == 12
    page.wait_for_selector("#strip img.current:not(:first-child)")
    page.locator("#strip img").last.click()
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#place") == "Sampled frame 11 of 12"


def test_media_is_found_after_a_move_and_only_real_thumbnails_are_counted(report, lown, tmp_path):
    (old := tmp_path / "old" / "data").mkdir(parents=True)
    first, second, third = (each["image"] for each in charts(3))
    shutil.copy(first, old / "1.png")
    with tarfile.open(old / "shard.tar", "w") as shard:
        shard.add(second, "a.png")
        shard.add(third, "b.png")
    lown(
        "caption",
        *sorted(old.iterdir()),
        "--model",
        "demo",
        "--length",
        1,
        "--out",
        old.parent / "out.jsonl",
    )
    new = old.parent.rename(tmp_path / "new")
    assert report(new / "out.jsonl").locator(".media img").count() == 3
    far = (new / "data").rename(tmp_path / "far")
    assert report(new / "out.jsonl").locator(".media img").count() == 0
    assert "3 items, 0 with thumbnails" in report.notes
    assert "--media-root" in report.notes
    shutil.copy(second, far / "1.png")
    page = report(new / "out.jsonl", options=("--media-root", far))
    assert "3 items, 2 with thumbnails" in report.notes
    assert "media not found" in page.locator(".item").first.inner_text()


def test_the_first_releases_results_are_shown(report):
    page = report(DATA / "results-format-1.jsonl")
    assert page.locator(".item").count() == 3
    assert column(page, "Run") == ["1. lown"]
    assert "Which bar is the tallest?" in page.inner_text("#items")


def test_no_other_file_is_written_over_and_a_wrong_key_is_refused(lown, made, tmp_path):
    path = write_jsonl(tmp_path / "results", [made("a")])
    assert "another --out" in lown("report", path, "--out", path, status=2).stderr
    assert len(read_jsonl(path)) == 1
    options = ("--out", tmp_path / "report.html", "--reference-key", "lable")
    assert "has a 'lable'" in lown("report", path, *options, status=2).stderr
    assert list(tmp_path.iterdir()) == [path]
