"""Telling a URL from a path, and removing its secrets."""

import re

_PROTOCOLS = "https?|rtsps?|rtmps?|rtp|srt|udp|tcp"
_URL = re.compile(rf"({_PROTOCOLS})://", re.IGNORECASE)
# Also matches a mistyped URL, or one converted to a path, which keeps only one slash.
_SCHEME = re.compile(rf"\s*(?:[a-z][a-z0-9+.-]+://|(?:{_PROTOCOLS}):[/\\]+)", re.IGNORECASE)
_AUTHORITY = re.compile(r"(?:[^/\\?#]*@)?((?:[\w.-]*|\[[\w:.%]+\])(?::\d+)?)(?=[/\\?#\s]|$)")


def is_url(name: object) -> bool:
    """Return whether `name` is a URL with a supported protocol."""
    return isinstance(name, str) and _URL.match(name) is not None


def redact_url(name: str) -> str:
    """Return only the scheme and host of a URL, since any other part may hold a key.

    A path is returned unchanged.
    """
    if (scheme := _SCHEME.match(name)) is None:
        return name
    rest = name[scheme.end() :]
    authority = _AUTHORITY.match(rest)
    # In "user:1234/password@host", the unescaped slash makes the credentials look like a host.
    if not authority or (":" in authority[0] and "@" in rest[authority.end() :]):
        return f"{scheme[0]}***"
    return scheme[0] + authority[1]
