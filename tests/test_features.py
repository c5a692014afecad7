import librosa
import numpy as np
import pytest
import torch
from skimage.transform import resize
from songs import RATE, song

from earbird.training.features.augment import shift
from earbird.training.features.martinsson import Mfcc, Spectrogram
from earbird.training.features.mel import MelSpectrogram
from earbird.training.settings import AugmentSettings, MelSettings, MfccSettings, SpectrogramSettings

SEGMENT = song("Avis ascendens", 66_150 / RATE, np.random.default_rng(0))
MODULES = {
    "spectrogram": lambda: Spectrogram(SpectrogramSettings()),
    "mfcc": lambda: Mfcc(MfccSettings(), rate_hz=22_050),
    "mfcc_delta": lambda: Mfcc(MfccSettings(kind="mfcc_delta"), rate_hz=22_050),
}


def image(kind, samples, *, portable=False):
    module = MODULES[kind]()
    if portable:
        module.spectrum.make_portable()
    # Beside a louder segment, which must not change this one's scale.
    return module(torch.from_numpy(np.stack([samples, SEGMENT[::-1] * 100])))[0].numpy()


def scaled(values):
    return (values - values.min()) / np.ptp(values)


def resized(values, shape):
    return resize(values, shape, order=1, mode="edge", anti_aliasing=False)


@pytest.mark.parametrize("portable", [False, True])
def test_the_mel_spectrogram_agrees_with_librosa(portable):
    samples = librosa.util.normalize(SEGMENT[:RATE])
    bands = {"n_mels": 40, "fmin": 150, "fmax": 7000, "htk": True, "norm": 1}
    expected = librosa.feature.melspectrogram(
        y=samples, sr=RATE, n_fft=512, hop_length=280, center=False, **bands
    )
    module = MelSpectrogram(MelSettings(bands=40, high_hz=7000, break_hz=700), rate_hz=RATE)
    if portable:
        module.spectrum.make_portable()
    np.testing.assert_allclose(module.power(torch.from_numpy(samples)[None])[0], expected, rtol=5e-3)


@pytest.mark.parametrize("portable", [False, True])
def test_the_spectrogram_agrees_with_librosa(portable):
    power = np.abs(librosa.stft(SEGMENT, n_fft=512, hop_length=128, pad_mode="reflect"))[4:232] ** 2
    expected = resized(scaled(np.log(np.maximum(power, 1e-10))), (256, 512))
    assert power.shape == (228, 517)
    np.testing.assert_allclose(image("spectrogram", SEGMENT, portable=portable), expected[None], atol=2e-3)


@pytest.mark.parametrize("samples", [SEGMENT, SEGMENT * (np.arange(66_150) < 30_000)])
def test_mfccs_and_deltas_agree_with_librosa(samples):
    mfcc = resized(librosa.feature.mfcc(y=samples, sr=22_050, n_mfcc=32, pad_mode="reflect"), (32, 128))
    deltas = [librosa.feature.delta(mfcc, width=width, mode="nearest") for width in (3, 11, 19)]
    np.testing.assert_allclose(image("mfcc", samples), [scaled(mfcc)], atol=1e-4)
    np.testing.assert_allclose(image("mfcc_delta", samples), [*map(scaled, [mfcc, *deltas])], atol=1e-4)


def test_a_constant_channel_becomes_zeros():
    silence = np.zeros(66_150, np.float32)
    assert not image("spectrogram", silence).any()
    assert not image("mfcc_delta", silence)[1:].any()


@pytest.mark.parametrize(("rows", "most"), [(256, 12), (32, 1)])
@pytest.mark.parametrize(("time", "pitch"), [(True, True), (True, False), (False, True)])
def test_shifts_roll_all_channels_within_their_range(rows, most, time, pitch):
    torch.manual_seed(0)
    images = torch.zeros(400, 2, rows, 8)
    images[:, :, 0, 0] = 1
    rolled = shift(images, AugmentSettings(kind="none", time_shift=time, pitch_shift=pitch))
    assert torch.equal(rolled[:, 0], rolled[:, 1])
    _, down, across = rolled[:, 0].nonzero().T.tolist()
    assert set(down) == ({step % rows for step in range(-most, most + 1)} if pitch else {0})
    assert set(across) == (set(range(8)) if time else {0})
