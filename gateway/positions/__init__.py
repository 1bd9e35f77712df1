"""Positions from signal strengths: `average` the readings, then `solve`. docs/method.md explains how."""

from gateway.positions.averaging import average
from gateway.positions.solver import solve
from gateway.positions.types import Calibration, Links, Model, Notice, Options, Site, Solution

__all__ = ["Calibration", "Links", "Model", "Notice", "Options", "Site", "Solution", "average", "solve"]
