"""The report, in a real browser."""

import shutil

import pytest

from tests.support import SAMPLES, charts, read_jsonl, write_jsonl

HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> $data &amp;"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def report(browser, lown, tmp_path):
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", "file:")) or trouble.append(request.url),
    )

    def report(*runs, options=()):
        paths = [write_jsonl(tmp_path / f"run{n}.jsonl", results) for n, results in enumerate(runs)]
        lown("report", *paths, "--out", tmp_path / "report.html", *options)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield report
    page.close()
    assert trouble == []


def shown_ids(page):
    return page.locator("#items td:nth-child(2) small:first-child").all_inner_texts()


def test_failures_and_differences_come_first_and_text_stays_text(report, demo):
    clip = read_jsonl(SAMPLES / "clips.jsonl")[0]
    records = [*charts(3), {"id": HOSTILE, "image": "<b>gone", "question": HOSTILE}, clip]
    baseline, ours = (
        list(demo.answer(records, media_root=SAMPLES, decoder=name))
        for name in ("baseline", "lown")
    )
    ours[2]["answer"] = HOSTILE
    page = report(baseline, ours[::-1])
    assert shown_ids(page) == [HOSTILE, "q2", "q0", "q1", "clip-01"]
    assert HOSTILE in page.locator("#items tr").nth(2).inner_text()
    assert page.evaluate("window.ran") is None
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [112] * 6
    assert page.locator("#trade circle").count() == 2
    assert "80.0%" in page.locator("#runs tr").nth(1).inner_text()
    page.select_option("#show", "1")
    assert shown_ids(page) == ["q2"]


def test_words_that_needed_a_look_are_marked(report, demo):
    [result] = demo.answer(charts(1), trace=True)
    result |= {
        "answer": "A tall\nred bar.",
        "tokens": [" A", " ta", "ll", "\n", "red", " bar", "."],
        "trace": [
            {"full": True, "positions": [2, 3, 4]},
            {"full": False, "positions": [0, 1, 5, 6]},
        ],
    }
    assert report([result]).locator("#items mark").all_inner_texts() == ["tall", "red"]


def test_a_large_file_is_paged_and_searched(report, demo):
    [result] = demo.answer(charts(1))
    page = report([result | {"id": f"item-{n}"} for n in range(5000)], options=("--thumbnails", 10))
    assert (len(shown_ids(page)), page.locator("#items img").count()) == (50, 10)
    page.click("#next")
    assert shown_ids(page)[0] == "item-50"
    page.fill("#search", "ITEM-4999")
    assert shown_ids(page) == ["item-4999"]


def test_results_are_never_written_over(lown, demo, tmp_path):
    path = write_jsonl(tmp_path / "results", demo.answer(charts(1)))
    assert "another --out" in lown("report", path, "--out", path, status=2).stderr
    assert len(read_jsonl(path)) == 1
