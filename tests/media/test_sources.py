"""Bytes and members of an archive are read as their files are."""

import tarfile

import pytest

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from tests.media.samples import INPUTS, distance, read


def archived(folder, name):
    with tarfile.open(folder / "a.tar", "w") as archive:
        archive.add(INPUTS / name, name)
    with tarfile.open(folder / "a.tar") as archive:
        member = archive.getmember(name)
    return Source(folder / "a.tar", name, (member.offset_data, member.size))


@pytest.mark.parametrize("name", ["exif6.jpg", "orient8.tif", "phone6.heic"])
def test_pictures(tmp_path, name):
    for source in (archived(tmp_path, name), (INPUTS / name).read_bytes(), str(INPUTS / name)):
        assert distance(read_image(source), read_image(INPUTS / name)) == 0


@pytest.mark.parametrize("name", ["rotate90.mp4", "h264.ts"])
def test_clips(tmp_path, name):
    for source in (archived(tmp_path, name), (INPUTS / name).read_bytes()):
        assert distance(read(source).frames, read(INPUTS / name).frames) == 0


@pytest.mark.parametrize("load", [read_image, read])
def test_an_error_names_the_member(tmp_path, load):
    with pytest.raises(RecordError, match=r"a.tar \(error-page.jpg\) is an HTML page"):
        load(archived(tmp_path, "error-page.jpg"))
