"""The blocks in Triton kernels, for an H100 or H200. `backbone` and `int8` define the results."""
