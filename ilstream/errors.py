"""The errors that ilstream raises. Each message is one line that names the cause."""


class IlstreamError(Exception):
    """The base class of ilstream's errors. The command prints them without a traceback.

    Example:
        >>> try:
        ...     ilstream.analyze("missing.wav")
        ... except ilstream.IlstreamError as error:
        ...     print(error)
        missing.wav: ...
    """


class InputError(IlstreamError, ValueError):
    """Audio, or an option, that cannot be used."""


class ModelError(IlstreamError, ValueError):
    """A model file that is missing, damaged, too new or made for another front end."""


class DeviceError(IlstreamError):
    """A sound device that is missing, ambiguous or lost."""


class OutputError(IlstreamError):
    """A file that cannot be written, or would overwrite another."""
