"""A power spectrogram through DFT, checked against NumPy in float64. On a GPU it is one graph."""

from pathlib import Path

import numpy as np

import runtime

RATE, WIDTH, HOP = 16_000, 400, 160

audio = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE).astype(np.float32)[None]

session = runtime.Session(Path(__file__).with_suffix(".onnxtxt"), capture="require")
(power,) = session.run(None, {"audio": audio})

frames = np.lib.stride_tricks.sliding_window_view(audio.astype(np.float64), WIDTH, axis=1)[:, ::HOP]
expected = np.abs(np.fft.rfft(frames * np.hanning(WIDTH + 1)[:-1])) ** 2
np.testing.assert_allclose(power, expected, rtol=1e-5, atol=1e-6)
print(session.explain(), end="\n\n")
print(f"{power.shape[1]} frames with their peak at {power[0, 0].argmax() * RATE // WIDTH} Hz, equal to NumPy's")
