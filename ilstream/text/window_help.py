"""The text of the window's help."""

MEANING_HEADING = "What the number means"
MEANING = (
    "It estimates the share of words that a listener at the microphone would understand. "
    "100%, or 1.00, is what normal hearing gets in a quiet room. Put the microphone where a "
    "listener sits, choose the listener from the list at the top, and talk as usual."
)
TERMS = {
    "Trend": "The last 5 s of speech, compared with the 15 s before.",
    "Masked": "The sound is loud and no talker is detected. Any speech in it is lost.",
    "Onset": "The moment at which the reading fell under the dashed threshold.",
    "Margin": "The same reading in dB. It keeps changing after the score has reached 1.",
    "STI": "The speech transmission index, 0 to 1. STIPA measures it; speech gives an estimate.",
    "SNR": "The signal-to-noise ratio: the speech level minus the background level.",
    "Calibration": "Needed for sound levels, a listener with a hearing loss, and the rate maps.",
    "Privacy": "The audio stays on this computer. Saved reports contain no audio.",
}
KEYS: dict[tuple[str, ...], str] = {
    ("V",): "Simple view or full view",
    ("F11",): "Full screen",
    ("Ctrl+S",): "Save this run",
    ("R",): "Reset the statistics",
    ("K",): "Keep this position in a survey",
    ("T",): "Play or stop the STIPA test signal",
    ("Del",): "Remove the selected position",
    ("Ctrl+Shift+S",): "Save the survey",
    ("Ctrl+O",): "Open a recording",
    ("Space",): "Pause or play",
    ("Left", "Right"): "Go back or forward 5 s",
    ("Home",): "Go to the start",
    ("L",): "Loop",
    ("S",): "Mute",
    ("Up", "Down"): "Move the threshold",
    ("+", "-", "0"): "Zoom the whole run in, out or to all",
    ("M",): "Show or hide the rate maps",
    ("P",): "Next population of cells",
    ("N",): "Start or stop the test noise",
    ("F5",): "Reconnect",
    ("Esc",): "Dismiss a message",
    ("F1",): "Help",
    ("Ctrl+Q",): "Quit",
}
