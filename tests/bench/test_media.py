"""The media rows of `lown bench`, on a small photo and clip."""

from lown_cli.bench import media


def test_each_row_reads_what_it_names(monkeypatch):
    small = {"PHOTO_SIZE": (160, 120), "CLIP_SIZE": (128, 72), "GROUP_FRAMES": 10, "TILE": 8}
    for name, value in small.items():
        monkeypatch.setattr(media, name, value)
    clips, read_clip = [], media.read_clip
    monkeypatch.setattr(media, "read_clip", lambda *a, **k: clips.append(read_clip(*a, **k)))

    rows = media.measure_media()

    assert [set(row) for row in rows] == [{"media", "seconds_per_item", "cores"}] * 3
    exact, keys = (clip.indices for clip in clips)
    assert (len(exact), exact[-1]) == (32, 10 * media.GROUPS - 1)
    assert len(keys) == 32
    assert all(
        key % 10 == 0 and abs(key - index) < 10 for key, index in zip(keys, exact, strict=True)
    )
