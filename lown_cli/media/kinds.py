"""The file name endings by which pictures and clips are told apart."""

_JPEG = ".jpg .jpeg .jpe .jfif .jif .pjpeg .mpo .jp2 .j2k .jpx .jxl"
_OTHER_IMAGES = (
    ".png .apng .gif .webp .avif .heic .heif .hif .bmp .dib .tif .tiff .ico .tga .psd .qoi .pcx "
    ".dds .pbm .pgm .ppm .pnm .pfm .svg"
)
_CONTAINERS = (
    ".mp4 .m4v .mov .qt .3gp .3g2 .f4v .mkv .webm .avi .divx .flv .wmv .asf .ogv .ts .mts .m2ts "
    ".mpg .mpeg .vob .mxf .dv .rm .rmvb"
)
_RAW_STREAMS = ".h264 .264 .h265 .265 .hevc .m2v .ivf .y4m"

IMAGE_SUFFIXES = frozenset(f"{_JPEG} {_OTHER_IMAGES}".split())
VIDEO_SUFFIXES = frozenset(f"{_CONTAINERS} {_RAW_STREAMS}".split())
