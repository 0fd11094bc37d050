"""The blend: the iEN stacked with curves and kernels, for signals that a line misses."""
