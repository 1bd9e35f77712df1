"""What to expect of a site before it is built. Pure functions; docs/planning.md gives the method."""

from gateway.planning.accuracy import MAX_PREDICTED_NODES, Accuracy, predict_accuracy
from gateway.planning.advice import advise
from gateway.planning.layout import Design, spread_anchors
from gateway.planning.traffic import Traffic, predict_traffic

__all__ = [
    "MAX_PREDICTED_NODES",
    "Accuracy",
    "Design",
    "Traffic",
    "advise",
    "predict_accuracy",
    "predict_traffic",
    "spread_anchors",
]
