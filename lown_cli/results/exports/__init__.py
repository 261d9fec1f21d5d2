"""Results in the forms that trainers and benchmarks read. A source is never changed."""

# By format: the module in this folder, whose function of that name writes it.
FORMATS = {
    "imagefolder": "imagefolder",
    "parquet": "parquet",
    "webdataset": "webdataset",
    "caparena": "benchmarks",
    "decapbench": "benchmarks",
}
