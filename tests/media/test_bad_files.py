"""Paths and contents that are not media fail with their cause."""

import os
import shutil
import sys
from pathlib import Path

import av
import pytest
from PIL import Image, ImageFile

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from tests.media.samples import INPUTS, distance, noise, read, write_clip, write_silence

either_kind = pytest.mark.parametrize("load", [read_image, read])


def failure(load, path):
    with pytest.raises(RecordError) as caught:
        load(path)
    assert str(path) in caught.value.message
    return caught.value


@either_kind
def test_paths_that_are_not_files(tmp_path, load):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    assert failure(load, tmp_path / "absent").cause == "missing file"
    assert failure(load, tmp_path).cause == "not a file"
    assert failure(load, tmp_path / "pipe").cause == "not a file"
    assert failure(load, tmp_path / "loop").cause == "unreadable file"
    assert failure(load, tmp_path / "a\0b").cause == "unreadable file"


@either_kind
def test_permission_denied(monkeypatch, load):
    def refuse(*arguments):
        raise PermissionError

    # File modes would not stop a test run as root.
    monkeypatch.setattr("lown_cli.media.files.open", refuse, raising=False)
    assert failure(load, INPUTS / "exif6.jpg").cause == "permission denied"


@either_kind
@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"\n<!DOCTYPE HTML><p>Gone", "an HTML page, not a"),
        (b'{"error": 403}', "a JSON document, not a"),
        (b"<?xml version='1.0'?><Error/>", "an XML document, not a"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "a PostScript document, not a"),
        (b"version https://git-lfs", "a Git LFS pointer, not a"),
        (b"Access denied", "in a supported format"),
    ],
)
def test_real_content_is_named(tmp_path, load, data, named):
    (tmp_path / "a.mp4").write_bytes(data)
    assert named in failure(load, tmp_path / "a.mp4").message


def test_the_other_kind_of_media():
    assert "video, not an image" in failure(read_image, INPUTS / "av1.mp4").message
    for name in ("exif6.jpg", "exif3.png", "photo.avif", "phone6.heic"):
        assert "image, not a video" in failure(read, INPUTS / name).message


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4"])
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile part.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:14\n#EXTINF:14,\npart.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_are_not_followed(tmp_path, monkeypatch, name, script):
    monkeypatch.chdir(tmp_path)
    shutil.copy(INPUTS / "h264.ts", "part.ts")
    Path(name).write_text(script)
    assert "a playlist, not a video" in failure(read, Path(name)).message


@pytest.mark.parametrize("reader", ["auto", "pyav"])
@pytest.mark.parametrize("name", ["file:b.mp4", "concat:b.mp4", "a%d.png", "\udcff.mp4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name, reader):
    monkeypatch.chdir(tmp_path)
    shutil.copy(INPUTS / "h264-bframes.mp4", name)
    shutil.copy(INPUTS / "bt709.mp4", "b.mp4")
    shutil.copy(INPUTS / "exif3.png", "a1.png")
    assert distance(read(Path(name), reader).frames, read(INPUTS / "h264-bframes.mp4").frames) == 0


@pytest.mark.parametrize("share", [0.6, 0.97])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"muxer": {"movflags": "faststart"}}),
        ("a.mp4", {"muxer": {"movflags": "frag_keyframe+empty_moov+skip_trailer"}}),
        ("a.mkv", {}),
        ("a.mkv", {"muxer": {"live": "1"}}),
        ("a.avi", {}),
        ("a.ts", {}),
        ("a.wmv", {"codec": "wmv2"}),
        ("a.ogv", {"codec": "libvpx"}),
        ("a.ivf", {"codec": "libvpx"}),
        ("a.apng", {"codec": "apng", "pix_fmt": "rgb24"}),
        ("a.gif", {"codec": "gif", "pix_fmt": "rgb8"}),
    ],
)
def test_cut_downloads(tmp_path, name, settings, share):
    pictures = [noise(64, 48) // (1 + number % 5) for number in range(30)]
    path = write_clip(tmp_path / name, pictures, **settings)
    assert read(path, frames=2).indices == [0, 29]
    os.truncate(path, int(path.stat().st_size * share) | 1)
    assert failure(read, path).cause == "truncated video"


def test_cut_mxf(tmp_path):
    path = write_clip(tmp_path / "a.mxf", 100, "mpeg2video", rate=25)
    assert read(path, frames=2).indices == [0, 99]
    os.truncate(path, path.stat().st_size // 2)
    assert failure(read, path).cause == "truncated video"


def test_avi_that_is_cut_in_its_second_gigabyte(tmp_path):
    path = write_clip(tmp_path / "a.avi", 5)
    path.write_bytes(path.read_bytes() + b"RIFF" + (10**9).to_bytes(4, "little") + b"AVIX")
    assert failure(read, path).cause == "truncated video"


def test_download_that_ends_in_reserved_zeros(tmp_path):
    path = write_clip(tmp_path / "a.mkv", 200)
    size = path.stat().st_size
    os.truncate(path, size // 2)
    os.truncate(path, size)
    assert failure(read, path).cause == "truncated video"


def test_cover_art_is_not_a_video(tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        cover = container.add_stream("png", 1, width=24, height=16, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic.value
        container.mux(cover.encode(av.VideoFrame.from_ndarray(noise())) + cover.encode(None))
        write_silence(container, sound, 1)
    assert failure(read, tmp_path / "song.mp4").cause == "no video stream"


def test_frame_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "FRAME_PIXELS", 128 * 64)
    assert read(INPUTS / "av1.mp4").frames[0].shape == (64, 128, 3)
    assert failure(read, INPUTS / "wide-pixels.mp4").cause == "too many pixels"
    monkeypatch.setattr(limits, "FRAME_PIXELS", 128 * 64 - 1)
    assert failure(read, INPUTS / "av1.mp4").cause == "too many pixels"


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "avif", "bmp", "tif"])
def test_truncation_is_an_error_whatever_pillow_is_set_to(tmp_path, monkeypatch, capfd, suffix):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(noise(64, 64)).save(path, compression="tiff_lzw")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(RecordError, match="truncated image"):
        read_image(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES
    assert capfd.readouterr().err == ""


def test_heic_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(RecordError, match=r"pillow-heif.*heic extra"):
        read_image(INPUTS / "phone6.heic")
