"""The window's tooltips."""

# The top row.
SOURCE = "The input to measure."
OPEN_FILE = "Replay a recording. You can also drop a file on the window."
CHANNEL = "The channel to measure. Auto selects the one with the talker."
MODEL = "The model that computes the score."
LISTENER = "The listener whose understanding is estimated."
VIEW = "Switch to the simple view (V), or show and hide panels."
SETTINGS = "Set a pass mark, or calibrate the microphone."
SAVE_RUN = "Save this run as a report, a table of readings, a picture or onset labels."
HELP = "What the number means, and the keys."
RECONNECT = "Open the source again."
DISMISS = "Hide this message."

# The bottom row.
KEEP_POSITION = "Store the last {duration_s:g} s under a name, as one position of a survey."
PLAY = "Pause or play."
LOOP = "Start again at the end."
MUTE = "Play no sound."
SEEK = "Seek. Left and Right step by 5 s, and Home returns to the start."
ADD_NOISE = "For testing: mix noise into the meter's input, to see how soon it is detected."
NOISE_OPTIONS = "Choose the kind and the level of the test noise before adding it."
NOISE_KIND = "The kind of test noise."
NOISE_SNR = "A setting, not a measurement: the speech level minus the test noise's level."

# Panels.
READING = (
    "The share of words that the listener would understand, from 0 to 1. The margin is an "
    "equivalent SNR, relative to the SNR at which half the words are understood."
)
PERCENTAGE = (
    "The share of words that the listener would understand, over the last 3 s. The trend "
    "compares the last 5 s of speech with the 15 s before."
)
LEVEL = "The RMS level. It affects the score only for a listener with a hearing loss."
VERDICT = "Whether the run since the last reset meets the pass mark. Set it under Settings."
RESET_STATISTICS = "Restart the statistics and the onset list. Saved records are not affected."
ONSETS = "When the reading fell, by how much and why. Click a row to go to that time."
ONSET_ERROR = "The impairment was added at {time}."
POSITIONS = "The stored positions of the survey."
REMOVE_POSITION = "Remove the selected position."
SAVE_SURVEY = "Save the survey as a page."
ROOM_ESTIMATES = (
    "Estimates from the last 12 s of speech, not certified measurements. The bars show each "
    "octave's SNR from \N{MINUS SIGN}15 to +35 dB. Rumble lowers the left bars, and hiss the right."
)
CURVE = (
    "An onset is marked when the curve falls under the dashed line, even if the speech is still "
    "good. Drag the line, or press Up or Down; a double click resets it. Grey is masked time."
)
RUN_STRIP = (
    "Click a time to see its score and cause, or to play it. Scroll, or press + and "
    "\N{MINUS SIGN}, to zoom. Drag to pan. Grey is masked time."
)
SHOW_ALL = "Zoom out to the whole run."
SPECTROGRAM = "The cochlear model's output, over a range of {range_db:g} dB."
POPULATION = "The population of cells to show. P selects the next one."
UNADAPTED_MAP = "Firing rates with a fixed dynamic range, which loud noise saturates."
ADAPTED_MAP = "Firing rates with the dynamic range shifted above the background."
CALIBRATION = (
    "The sound level of a full-scale sine. It is assumed until you calibrate the microphone under "
    "Settings. The rate maps and scores for a hearing loss depend on it."
)
