"""Other listeners: the SII, the catalogue, and the arithmetic of hearing loss."""

import numpy as np
import pytest

from ilstream.acoustics import sii
from ilstream.errors import InputError
from ilstream.hearing.nerve import CENTRES_HZ, NerveStream
from ilstream.listeners import NAMES, get_listener
from ilstream.listeners.hearing_loss import TYPICAL_LEVEL_DB
from ilstream.models.outputs import create_outputs
from ilstream.pipeline.listener_scores import ListenerScorer
from ilstream.pipeline.rows import create_rows
from ilstream.research import hearing_loss as fitting
from ilstream.research.physiology import generate_tone

MARGINS_DB = np.linspace(-15, 30, 46)
QUIET_SNR_DB = np.full(6, 35.0)


def compute_margins_db(
    listener, margin_db, snr_db=np.inf, level_db=TYPICAL_LEVEL_DB, talker_db_spl=65
):
    """The listener's margins, from the meter's own stage."""
    margin_db = np.atleast_1d(margin_db).astype(float)
    count = len(margin_db)
    outputs = {"margin_db": np.zeros(count, "f4"), "margin_without_db": np.zeros((count, 5), "f4")}
    for name, bands in ("band_snr_db", snr_db), ("band_level_db", level_db):
        outputs[name] = np.pad(np.broadcast_to(bands, (count, 6)), ((0, 0), (1, 0))).astype("f4")
    rows = create_rows(count)
    rows["normal_margin_db"], rows["is_speaking"], rows["level_dbfs"] = margin_db, True, -3.01
    ListenerScorer(get_listener(listener), 0.4, talker_db_spl).process(
        create_outputs(count, **outputs), rows
    )
    return rows["margin_db"]


def compute_loss_db(listener, margin_db=8.0, snr_db=QUIET_SNR_DB, **conditions):
    return (margin_db - compute_margins_db(listener, margin_db, snr_db, **conditions)).reshape(
        np.shape(margin_db)
    )


@pytest.mark.parametrize(
    ("threshold_db", "importance", "expected"),
    [
        ([0, 0, 0, 0, 0, 0], sii.IMPORTANCE, 0.504),  # ANSI S3.5, Annex C.1
        ([0, 0, 0, 0, 0, 7.1], sii.IMPORTANCE, 0.491),  # the working group's OCTAVE.TST
        ([0, 0, 0, 0, 0, 7.1], [0, 0, 1, 0, 0, 0], 0.323),  # and OCTAVE_1.TST
    ],
)
def test_the_sii_gives_the_standards_results(threshold_db, importance, expected):
    speech_db, noise_db = np.array([[50, 40, 40, 30, 20, 0], [70, 65, 45, 25, 1, -15]])
    index = sii.compute_sii(speech_db, noise_db, threshold_db, importance)
    assert index == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("speech_db", "noise_db", "threshold_db", "expected"),
    [
        (sii.STANDARD_SPEECH_DB, -80, 0, 0.996),
        (sii.STANDARD_SPEECH_DB, 30, 40, 0.218),
        (0, -80, 0, 0.925),  # limited by the ear's threshold
        (40, -50, 0, 0.934),
        (80, 20, 0, 0.689),  # and by the speech's own level
    ],
)
def test_on_smooth_spectra_the_octaves_agree_with_the_third_octave_cases(
    speech_db, noise_db, threshold_db, expected
):
    spectra = [level_db * np.ones(6) for level_db in (speech_db, noise_db, threshold_db)]
    assert sii.compute_sii(*spectra) == pytest.approx(expected, abs=0.02)


def test_normal_hearing_changes_nothing_while_the_talker_is_audible():
    for talker_db_spl in 65, 90:
        losses_db = compute_loss_db("normal", MARGINS_DB, talker_db_spl=talker_db_spl)
        assert losses_db == pytest.approx(0, abs=0.01)
    assert compute_loss_db({250: 0, 8000: -5}, MARGINS_DB) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("listener", ["normal", "child", "non-native", {250: 0, 8000: 0}])
def test_audibility_limits_every_listener_of_a_calibrated_input(listener):
    """Normal listeners get half of the words in quiet at about 15 to 20 dB SPL."""
    levels_db_spl = 1, 14, 24, 40
    margins_db = [compute_margins_db(listener, 30, talker_db_spl=db)[0] for db in levels_db_spl]
    assert margins_db[0] < -12 < margins_db[1] < 0 < margins_db[2] < 12 < margins_db[3]


def test_shifts_for_children_and_non_natives_match_the_studies():
    assert 2 <= compute_loss_db("child") <= 3.4
    assert compute_loss_db(6) > compute_loss_db(10) > compute_loss_db(13) > 0
    assert 1 <= compute_loss_db("non-native") <= 7
    assert 7.5 / 12.6 <= get_listener("non-native").steepness < 1


@pytest.mark.parametrize("order", ["N1 N2 N3 N4 N5 N6 N7", "S1 S2 S3", "30 50 70 80 90"])
def test_a_greater_loss_lowers_the_margin(order):
    assert (
        np.diff([compute_loss_db(name, MARGINS_DB) for name in order.split()], axis=0) > 0
    ).all()


def test_ages_follow_iso_7029():
    assert get_listener(70).audiogram[4000] == pytest.approx((33.2 + 27.0) / 2, abs=0.1)
    assert get_listener("70") == get_listener(70.0) == get_listener("age 70")


def test_each_ear_takes_any_description_of_hearing():
    listener = get_listener({"Left": "normal", "right": {500: 40, 4000: 70}})
    assert listener.loss_db == listener.select_ear(0).loss_db == [0] * 6
    assert listener.select_ear(1).audiogram == {500: 40, 4000: 70}
    assert get_listener({"left": "N3", "right": "N3"}).ear_audiograms is None


def test_a_loss_in_noise_remains_when_all_is_audible():
    flat = {250: 40, 8000: 40}
    assert compute_loss_db(flat, 0, talker_db_spl=95) == pytest.approx(
        0.094 * 40, abs=0.3
    )  # Wardenga's


def test_a_talker_below_the_threshold_is_unintelligible_in_quiet():
    soft_db, raised_db = (
        compute_margins_db({250: 40, 8000: 40}, 30, talker_db_spl=n) for n in (45, 70)
    )
    assert soft_db < -5 < 10 < raised_db


def test_a_high_frequency_loss_costs_most_with_weak_treble():
    tilt_db = np.array([0, 0, 0, -15, -15, -15])
    weak_treble_db, weak_bass_db = (TYPICAL_LEVEL_DB + tilt for tilt in (tilt_db, tilt_db[::-1]))
    assert compute_loss_db(75, 15, level_db=weak_treble_db) > compute_loss_db(75, 15) + 1
    assert compute_loss_db("S1", 15, level_db=weak_treble_db) > compute_loss_db(
        "S1", 15, level_db=weak_bass_db
    )


def test_a_high_frequency_loss_costs_more_in_rumble_than_in_hiss():
    rumble_db = np.array([-15, -10, -5, 5, 10, 15])
    assert compute_loss_db("S2", 5, rumble_db) > compute_loss_db("S2", 5, rumble_db[::-1]) + 4


def test_margins_are_at_most_normal_and_monotonic_in_margin_and_level():
    rng = np.random.default_rng(0)
    for name in NAMES * 30:
        bands, level_db = (rng.uniform(-15, 35, 6), rng.uniform(-60, 0, 6)), rng.uniform(20, 100)
        margin_db = compute_margins_db(name, MARGINS_DB, *bands, level_db)
        assert (margin_db <= MARGINS_DB + 1e-6).all()
        assert (np.diff(margin_db) >= -1e-6).all()
        assert (compute_margins_db(name, MARGINS_DB, *bands, level_db + 5) >= margin_db).all()


@pytest.mark.parametrize(
    ("listener", "cause"),
    [
        ("N8", "no listener 'N8'"),
        (True, "no listener"),
        ([20, 30], "no listener"),
        (3, "age must be"),
        (float("nan"), "age must be"),
        ({0.5: 20, 4: 50}, "frequencies must be"),
        ({500: 20, 4000: float("nan")}, "at 4000 Hz"),
        ({500: "bad"}, "maps Hz to dB HL"),
        ({500: 20}, "two frequencies"),
        ({"left": "N2"}, "keys 'left' and 'right'"),
        ({"left": "child", "right": "N2"}, "an ear must be"),
        ({"left": {500: 20}, "right": "N2"}, "two frequencies"),
        ("nowhere.csv", "cannot read the audiogram nowhere.csv"),
    ],
)
def test_an_invalid_listener_is_rejected_with_the_cause(listener, cause):
    with pytest.raises(InputError, match=cause):
        get_listener(listener)


def test_the_fit_recovers_the_parameters_of_synthetic_listeners():
    rng = np.random.default_rng(0)
    losses_db = np.sort(rng.uniform(0, 1, (40, 6))) * rng.uniform(0, 120, (40, 1)) + 20
    thresholds_db = fitting.predict_thresholds_db(losses_db, -7, 0.05, 4)
    fitted = fitting.fit_parameters(fitting.METHODS["ilstream"], losses_db, thresholds_db)
    assert fitted == pytest.approx([-7, 0.05, 4], rel=0.05)


def test_an_audiogram_raises_the_nerves_thresholds_where_it_has_a_loss():
    def measure_rate(hz, level_db_spl, audiogram=None):
        maps = NerveStream(16_000, audiogram=audiogram).process(
            generate_tone(hz, level_db_spl, 0.3)
        )
        return maps["low"].unadapted[10:, np.abs(CENTRES_HZ - hz).argmin()].mean()

    sloping = {1000: 0, 3000: 40}
    assert measure_rate(500, 25, sloping) == measure_rate(500, 25)
    assert measure_rate(4000, 15, sloping) < measure_rate(4000, 15) - 40
    assert measure_rate(4000, 55, sloping) == pytest.approx(measure_rate(4000, 15), abs=2)
