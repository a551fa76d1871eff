"""Two ears in the window: the selector, each ear's score, the gain and the rate maps' ear."""

import numpy as np
import pytest

from ilstream.audio.sources.microphone import Microphone
from ilstream.listeners import get_listener
from tests.support.fake_portaudio import create_device
from tests.support.live import QueueSource
from tests.support.window import feed, get_panel, process_events_until, select_item


@pytest.fixture
def ears(speech):
    """A talker ahead, and a noise that is 6 dB louder and 0.6 ms earlier at the left ear."""
    noise = np.random.default_rng(0).normal(0, 0.15, 96_000)
    return speech[:96_000, None] + np.column_stack((noise, 0.5 * np.roll(noise, 10)))


def create_stereo_source():
    source = QueueSource()
    source.channels = 2
    return source


@pytest.mark.slow
def test_selecting_two_ears_shows_their_scores_the_gain_and_the_ear_of_the_maps(show, ears):
    window = show(create_stereo_source())
    panel, selector = get_panel(window, "binaural"), window.source_bar.channel_selector
    assert not panel.isVisible()
    select_item(selector, "Two ears")
    feed(window, ears)
    assert panel.isVisible()
    assert float(panel.ear_scores["right"].text) > float(panel.ear_scores["left"].text)
    assert float(panel.gain.text.removesuffix(" dB")) > 0.5
    assert get_panel(window, "maps").title_label.text() == "Nerve, right ear"

    window.session.update_options(listener=get_listener({"left": "normal", "right": "N7"}))
    feed(window, ears)
    assert (panel.ear_scores["right"].text, panel.gain.text) == ("0.00", "+0.0 dB")
    assert get_panel(window, "maps").title_label.text() == "Nerve, left ear"

    select_item(selector, "Channel 1")
    feed(window, ears[:16_000])
    assert not panel.isVisible()


@pytest.mark.slow
def test_a_device_uses_its_first_two_inputs_and_a_mono_one_ends_binaural(show, portaudio, ears):
    portaudio.devices += [
        create_device("Interface 4", 4, sound=np.pad(ears, ((0, 0), (0, 2)))),
        create_device("Headset", 1, sound=ears[:, 0]),
    ]
    window = show(Microphone("Interface 4"))
    select_item(window.source_bar.channel_selector, "Two ears")
    process_events_until(lambda: get_panel(window, "binaural").gain.text.endswith("dB"))
    window.session.switch_source(Microphone("Headset"))
    process_events_until(lambda: window.source_bar.channel_selector.currentText() == "Mono")
    assert not window.session.options.binaural


def test_the_maps_name_no_ear_until_the_meter_has_left_a_third_channel(show):
    source = QueueSource()
    source.channels = 4
    window = show(source)
    window.session.update_options(channel=3)
    source.feed(np.zeros((3200, 4)))
    window.session.update_options(channel=None, binaural=True)
    panel = get_panel(window, "maps")
    panel.show_summary(None)
    assert panel.title_label.text() == "Auditory nerve"
