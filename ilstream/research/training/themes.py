"""The mix of training scenes. A theme is a scene's main subject; any may have lesser faults too."""

from typing import NamedTuple


class Theme(NamedTuple):
    """How often a kind of scene is drawn, and what else it holds."""

    weight: float
    noise_count_probabilities: tuple[float, float, float] = (0.68, 0.3, 0.02)  # none, one, two
    room_probability: float = 0.15
    has_talker: bool = True


THEMES = {
    "noise": Theme(64, (0.08, 0.8, 0.12), 0.05),
    "room": Theme(14, (0.25, 0.67, 0.08), 1),
    "echo": Theme(17),
    "survey": Theme(40, room_probability=0.92),  # one talker, room and noise, for STI and RT60
    "suppressor": Theme(32, (0.03, 0.85, 0.12)),
    "clean": Theme(18, (1, 0, 0), 0),
    "voices": Theme(11, (0.9, 0.1, 0), 0.05),
    "overlap": Theme(10, (0.75, 0.25, 0), 0.22),
    "band limit": Theme(12),
    "gaps": Theme(17),
    "overload": Theme(3),
    "signal fault": Theme(26, (0.82, 0.18, 0), 0.08),
    "buffer fault": Theme(13, (0.82, 0.18, 0), 0.08),
    "timing fault": Theme(21, (0.85, 0.15, 0), 0.06),
    "interlude": Theme(21),
    "no talker": Theme(19, (0.01, 0.76, 0.23), 0.25, has_talker=False),
    "events": Theme(9, (1, 0, 0), 0.25, has_talker=False),
    "suppressed noise": Theme(6, (0, 0.8, 0.2), has_talker=False),
}
