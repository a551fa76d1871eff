"""Causes, advice, the room's numbers and listeners, from a model whose outputs are scripted."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import ilstream
from ilstream.cli import main
from ilstream.listeners import get_listener
from ilstream.pipeline.causes import CAUSES
from ilstream.reports.csv_log import CsvLog
from ilstream.reports.stretches import worst_stretches
from ilstream.results.diagnosis import diagnose_recent_readings
from ilstream.text import summary as summary_text
from tests.support.recordings import SAMPLE_RATE, add_noise
from tests.support.scripted_model import (
    CLEAN,
    HALL,
    NOISY,
    analyze_scenes,
    create_scene,
    process_scenes,
)


@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_whose_removal_gains_most_is_named_everywhere(cause):
    others = dict.fromkeys(CAUSES, 1)
    result = analyze_scenes((4, CLEAN), (4, create_scene(0, **others | {cause: 10})))
    assert result.cause == result.block_cause[-1] == worst_stretches(result)[0].cause == cause
    assert result.onset_causes == [cause]
    assert result.block_cause[20] is None
    assert result.score_without[cause] == pytest.approx(0.99, abs=0.01)


def test_a_hall_gets_its_estimates_and_sized_advice():
    result = analyze_scenes((8, HALL))
    assert result.advice == (
        "Shorten the reverberation time to 1.1 s to reach 90%. "
        "The main cause is reverberation (about 2.4 s)."
    )
    assert (result.sti, result.rt60_s, result.snr_db) == pytest.approx((0.4, 2.4, 35))
    assert (result.sti_rating, result.sti_reason) == ("poor", None)
    assert "certifies nothing" in summary_text.format_summary(result)


@pytest.mark.parametrize(("tilt_db", "kind"), [(4, "rumble"), (-4, "hiss")])
def test_rumble_is_distinguished_from_hiss(tilt_db, kind):
    result = analyze_scenes((8, NOISY | {"band_snr_db": tilt_db * np.arange(-3, 4)}))
    assert kind in result.advice
    assert dict(zip(result.band_hz, result.band_snr_db, strict=True))[2000] == pytest.approx(
        tilt_db
    )


def test_no_cause_is_named_where_removing_it_would_not_help():
    assert analyze_scenes((6, create_scene(15, noise=25))).advice == "No problem found."
    stuck = analyze_scenes((6, create_scene(0, noise=0.3, dropouts=-5)))
    assert (stuck.cause, stuck.score_without["dropouts"]) == (None, stuck.score)
    assert "own difficulty" in analyze_scenes((6, CLEAN), listener="N5").advice
    assert "own difficulty" in analyze_scenes((6, NOISY), listener="N4").advice
    assert "own difficulty" not in analyze_scenes((6, NOISY), listener="N2").advice


def test_a_suppressor_is_named_and_the_rooms_numbers_are_withheld():
    result = analyze_scenes((8, NOISY | {"suppressed": 1.0}))
    assert result.cause == result.block_cause[-1] == "distortion"
    assert "suppressor is hiding noise" in result.advice
    assert (result.sti, result.rt60_s, result.snr_db, result.band_snr_db) == (None,) * 4
    assert np.isnan(result.block_sti[-10:]).all()
    assert "Voice Isolation" in result.sti_reason and "enhancements" in result.sti_reason


def test_the_sti_needs_five_seconds_of_speech():
    short = analyze_scenes((4, HALL))
    assert (short.sti, short.cause) == (None, "reverberation")
    assert "too little speech" in summary_text.format_summary(short)
    assert analyze_scenes((6, HALL)).sti is not None


def test_an_uncertain_reverberation_time_is_withheld():
    result = analyze_scenes((8, HALL | {"log_rt60_error": 0.6}))
    assert (result.rt60_s, result.sti) == (None, pytest.approx(0.4))


def test_uncertain_blocks_have_less_weight_in_the_sti():
    assert analyze_scenes((6, HALL), (6, HALL | {"sti": 0.55, "sti_error": 0.2})).sti < 0.42


def test_a_clean_half_does_not_outweigh_a_noisy_half():
    result = analyze_scenes((10, CLEAN), (10, NOISY | {"sti_error": 0.06}))
    assert result.sti == pytest.approx(0.68, abs=0.04)
    assert result.sti_uncertainty > 0.2
    assert "SNR about -2 dB" in result.advice


def test_an_excellent_sti_beside_a_poor_score_says_what_it_leaves_out():
    assert "leaves out dropouts" in summary_text.format_summary(
        analyze_scenes((6, create_scene(0, dropouts=20)))
    )


def test_a_pause_keeps_the_cause():
    result = analyze_scenes((4, NOISY), (1, CLEAN | {"speaking": 0.0}))
    assert result.block_cause[-1] == "noise"


def test_a_model_without_these_outputs_says_so_and_still_serves_other_listeners(speech):
    normal, mild = (
        ilstream.analyze(speech[: 4 * SAMPLE_RATE], SAMPLE_RATE, model="paper", listener=listener)
        for listener in ("normal", "N2")
    )
    assert (normal.cause, normal.score_without, normal.advice, normal.sti) == (None,) * 4
    assert "this model" in normal.sti_reason
    assert mild.score == pytest.approx(normal.score_by_listener["mild_loss"])
    assert mild.score < normal.score


def test_a_live_diagnosis_follows_the_last_seconds():
    readings = process_scenes((14, NOISY), (14, HALL))
    assert diagnose_recent_readings([]).score is None
    assert diagnose_recent_readings(readings[:130]).cause == "noise"
    assert diagnose_recent_readings(readings[:175]).cause == "reverberation"
    assert diagnose_recent_readings(readings).rt60_s == pytest.approx(2.4)


def test_a_live_diagnosis_names_noise_once_the_talker_is_masked():
    readings = process_scenes((6, CLEAN), (6, create_scene(-15) | {"talker": 0.0, "speaking": 0.0}))
    assert readings[-1].state == "masked"
    assert diagnose_recent_readings(readings).cause == "noise"


def test_the_scores_for_others_are_those_that_they_get_themselves():
    shown = analyze_scenes((6, NOISY), listener="non-native").score_by_listener
    for key, listener in {"normal": "normal", "mild_loss": "N2", "child": "child"}.items():
        assert shown[key] == pytest.approx(analyze_scenes((6, NOISY), listener=listener).score)
    assert (
        shown["normal"] > shown["child"] > analyze_scenes((6, NOISY), listener="non-native").score
    )


def test_only_a_calibrated_score_depends_on_gain():
    def analyze_at_two_gains(**options):
        return [analyze_scenes((6, NOISY), dbfs=dbfs, **options) for dbfs in (-46, -16)]

    soft, loud = analyze_at_two_gains(listener="N3", full_scale_db_spl=90)
    assert loud.talker_db_spl == pytest.approx(-16 + 3 + 90 - 4.1, abs=0.2)  # less the noise
    assert soft.score < loud.score - 0.1
    assert not loud.notes
    soft, loud = analyze_at_two_gains(listener="N3")
    assert soft.score == loud.score
    assert "65 dB SPL" in loud.notes[0]
    soft, loud = analyze_at_two_gains(full_scale_db_spl=50)
    assert soft.score < 0.01 < loud.score
    soft, loud = analyze_at_two_gains(full_scale_db_spl=110)
    assert soft.score == pytest.approx(loud.score, abs=1e-4)
    soft, loud = analyze_at_two_gains()
    assert soft.score == loud.score


def test_removing_a_cause_gives_a_listener_what_its_absence_does():
    result = analyze_scenes((6, NOISY), listener="N3")
    assert result.score_without["noise"] == pytest.approx(
        analyze_scenes((6, CLEAN), listener="N3").score
    )


def test_readings_do_not_depend_on_the_chunks():
    options = {"listener": 75, "full_scale_db_spl": 85}
    whole, cut = (
        [r.as_dict() for r in process_scenes((4, HALL), (3, NOISY), chunks=n, **options)]
        for n in (1, 83)
    )
    assert whole == cut


@pytest.mark.parametrize("seed", range(5))
def test_the_margin_is_consistent_with_the_score(seed):
    rng = np.random.default_rng(seed)
    scenes = [(rng.integers(1, 4), create_scene(db)) for db in (28, rng.uniform(-8, 0), -3)]
    result = analyze_scenes(*scenes, listener=rng.choice(["normal", "non-native", "S2"]))
    steady = 1 / (1 + np.exp(-result.slope_per_db * result.margin_db))
    assert steady == pytest.approx(result.score)
    assert min(result.score_without.values()) >= result.score


def test_good_speech_under_the_threshold_is_called_good():
    text = summary_text.format_summary(analyze_scenes((6, create_scene(8)), (4, create_scene(12))))
    assert "100% good" in text
    assert "100% of that is still good" in text


def test_every_key_of_the_summary_is_an_attribute_and_strict_json():
    result = analyze_scenes((8, HALL), listener="n3")
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert all(hasattr(result, key) for key in summary)
    assert (summary["listener"], summary["cause"]) == ("N3", "reverberation")
    assert list(summary["score_without"]) == list(CAUSES)
    assert len(summary["band_hz"]) == len(summary["band_snr_db"]) == 7


def test_the_log_names_the_listener_as_text(tmp_path):
    audiogram = tmp_path / "=1+1, mine.csv"
    audiogram.write_text("500,10\n4000,30\n")
    with CsvLog(tmp_path / "log.csv") as log:
        log.add(process_scenes((4, HALL), listener=audiogram))
    *_, row = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    assert (row["listener"], row["cause"]) == ("'=1+1, mine.csv", "reverberation")
    assert (row["sti"], row["band_snr_db_500"]) == ("0.400", "35.0")


def test_the_command_and_the_ranking_score_for_the_listener(speech, tmp_path, capsys):
    talk, audiogram = tmp_path / "talk.wav", tmp_path / "ears.csv"
    soundfile.write(talk, add_noise(speech[: 4 * SAMPLE_RATE], 0), SAMPLE_RATE)
    audiogram.write_text("kHz;dB\n0,5;20\n4;60\n")
    assert main(["analyze", str(talk), "--json", "--listener", str(audiogram)]) == 0
    summary = json.loads(capsys.readouterr().out)
    ranking = ilstream.rank(tmp_path, listener={500: 20, 4000: 60})
    assert summary["listener"] == "ears.csv"
    assert summary["score"] == ranking[0].summary()["score"] < ilstream.analyze(talk).score
    assert "custom audiogram (assuming 65 dB SPL)" in repr(ranking)
    clash = ["--listener", str(audiogram), "--csv", str(audiogram), "--overwrite"]
    assert main(["analyze", str(talk), *clash]) == 1
    assert "never overwritten" in capsys.readouterr().err


def test_a_listener_can_be_changed_in_mid_stream(speech):
    sound = add_noise(speech[: 6 * SAMPLE_RATE], 0)
    meter = ilstream.Meter(SAMPLE_RATE)
    meter.process(sound[: 3 * SAMPLE_RATE])
    meter.options = replace(meter.options, listener=get_listener("child"))
    readings = meter.process(sound[3 * SAMPLE_RATE :])
    expected = ilstream.analyze(sound, SAMPLE_RATE, listener="child").il[-len(readings) :]
    assert [reading.il for reading in readings] == pytest.approx(expected, abs=0.01)
    assert {reading.listener for reading in readings} == {"child"}


def test_the_reverberation_times_uncertainty_follows_the_expected_error_and_any_change():
    steady = analyze_scenes((12, HALL))
    assert steady.rt60_uncertainty_s == pytest.approx(0.4 * 2.4, abs=0.01)
    assert steady.summary()["rt60_uncertainty_s"] == 0.96
    changing = analyze_scenes((12, HALL), (12, HALL | {"log_rt60_s": np.log(0.6)}))
    assert changing.rt60_uncertainty_s > 0.5 * changing.rt60_s
    assert analyze_scenes((8, HALL | {"log_rt60_error": 0.6})).rt60_uncertainty_s is None


def test_a_second_talker_is_flagged_only_while_the_model_detects_one():
    result = analyze_scenes((5, HALL), (5, HALL | {"overlapping": 1.0}))
    is_flagged = result.flags & ilstream.Flag.OVERLAPPING_SPEECH > 0
    assert not is_flagged[:50].any()
    assert is_flagged[65:].all()
    assert result.flagged_s["overlapping_speech"] == pytest.approx(3.8, abs=0.3)
