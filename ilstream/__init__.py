"""A live speech-intelligibility meter that needs no reference or test signal.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ilstream.version import VERSION

if TYPE_CHECKING:
    from ilstream.errors import IlstreamError
    from ilstream.hearing.features import Features, FeatureStream
    from ilstream.meter import Meter
    from ilstream.offline.analysis import analyze
    from ilstream.offline.features import features
    from ilstream.offline.impulse_response import analyze_impulse_response
    from ilstream.offline.many import analyze_many
    from ilstream.offline.maps import rate_maps
    from ilstream.offline.pairing import compare
    from ilstream.offline.ranking import rank
    from ilstream.pipeline.readings import Flag, Reading, State
    from ilstream.results.result import Result

__all__ = [
    "FeatureStream",
    "Features",
    "Flag",
    "IlstreamError",
    "Meter",
    "Reading",
    "Result",
    "State",
    "analyze",
    "analyze_impulse_response",
    "analyze_many",
    "compare",
    "features",
    "rank",
    "rate_maps",
]
__version__ = VERSION

_MODULE_OF = {
    "FeatureStream": "hearing.features",
    "Features": "hearing.features",
    "Flag": "pipeline.readings",
    "IlstreamError": "errors",
    "Meter": "meter",
    "Reading": "pipeline.readings",
    "Result": "results.result",
    "State": "pipeline.readings",
    "analyze": "offline.analysis",
    "analyze_impulse_response": "offline.impulse_response",
    "analyze_many": "offline.many",
    "compare": "offline.pairing",
    "features": "offline.features",
    "rank": "offline.ranking",
    "rate_maps": "offline.maps",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ilstream' has no attribute {name!r}")
    return getattr(import_module(f"ilstream.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
