"""Exact penalised paths on arrays."""

from immucast.solver.grid import solve_baseline, solve_grid
from immucast.solver.kernels.paths import compiled
from immucast.solver.path import enet_path, lambda_sequence
from immucast.solver.problem import Grid, GridFit, Problem

__all__ = [
    "Grid",
    "GridFit",
    "Problem",
    "compiled",
    "enet_path",
    "lambda_sequence",
    "solve_baseline",
    "solve_grid",
]
