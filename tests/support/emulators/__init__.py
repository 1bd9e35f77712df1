"""Emulated modems on pseudo-terminals, as strict as the devices are documented to be."""

from tests.support.emulators.bridge import Bridge
from tests.support.emulators.line_modems import Rak3172, Rn2483, WioE5
from tests.support.emulators.rnode import RNode

EMULATORS = {"framed": Bridge, "rak3172": Rak3172, "rnode": RNode, "wio-e5": WioE5, "rn2483": Rn2483}
