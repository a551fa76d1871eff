"""The listeners that a score can be for: children, non-native adults, and hearing losses."""

from ilstream.listeners.catalogue import (
    COMPARED_LISTENERS,
    NAMES,
    NORMAL,
    ListenerLike,
    get_listener,
)
from ilstream.listeners.listener import Listener

__all__ = ["COMPARED_LISTENERS", "NAMES", "NORMAL", "Listener", "ListenerLike", "get_listener"]
