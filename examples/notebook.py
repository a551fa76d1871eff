# %% [markdown]
# # ilstream in a notebook
# Each `# %%` starts a cell in VS Code, Spyder or Jupytext. It runs as a script too, with pandas.

# %%
from importlib.resources import files

import matplotlib.pyplot as plt
import numpy as np
import soundfile

import ilstream

speech, rate = soundfile.read(files("ilstream.audio") / "demo.flac", frames=160_000)
noise = np.random.default_rng(0).normal(0, speech.std(), len(speech))

# %% Noise arrives half way. End a cell with `result` to see its curve and its summary.
talk = speech + noise * (np.arange(len(speech)) > 5 * rate)
result = ilstream.analyze(talk, rate)
print(result.to_dataframe()[["time_s", "il", "state", "cause"]].tail())

# %% The readings, the auditory spectrogram and the firing rates of the nerve.
figure, (curve, spectrogram, nerve) = plt.subplots(3, sharex=True, layout="constrained")
result.plot(ax=curve)
ilstream.features(talk, rate).plot(ax=spectrogram)
ilstream.rate_maps(talk, rate, populations=["low"]).plot(ax=nerve)

# %% Several versions, each held against the first.
versions = {f"SNR {db:+} dB": speech + noise * 10 ** (-db / 20) for db in (-6, 0, 6)}
comparison = ilstream.compare(versions, sample_rate=rate)
print(comparison.to_dataframe()[["position", "score", "score_change", "score_changed"]])
comparison.plot()
plt.show()
