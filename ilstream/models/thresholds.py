"""The thresholds that belong to a model's weights. Version 3 files store them."""

from typing import NamedTuple

from ilstream.errors import ModelError
from ilstream.models.storage import ModelFile

_PREFIX = "threshold_"


class Thresholds(NamedTuple):
    """The defaults are those of version 1 and 2 files, which store none."""

    enter_probability: float = 0.7  # of "talker", in consecutive blocks, to detect a new talker
    certain_probability: float = 0.9  # one such block is enough, so that a single word is scored
    stay_probability: float = 0.4  # of "talker", to keep a talker detected
    speaking_probability: float = 0.4
    flag_probability: float = 0.7  # for the running mean of each flag's probability
    max_log_rt60_error: float = 0.35  # above this, noise or a near talker hides the decays

    @classmethod
    def read(cls, file: ModelFile) -> Thresholds:
        """Return the thresholds of `file`."""
        if file.format_version < 3:
            return cls()
        values = {name: float(file.get_positive_array(_PREFIX + name)) for name in cls._fields}
        for name, value in values.items():
            if name.endswith("probability") and value >= 1:
                raise ModelError(f"{file.path} is damaged: {_PREFIX}{name} is {value}, not under 1")
        return cls(**values)

    def to_arrays(self) -> dict[str, float]:
        """Return the entries for a model file."""
        return {_PREFIX + name: value for name, value in self._asdict().items()}
