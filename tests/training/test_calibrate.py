import numpy as np
import pytest

from affreview.scan import calibration, signals
from affreview.training.calibrate import best_threshold, fit_weights


def test_a_signal_gets_weight_only_if_it_points_the_right_way():
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.1
    values = rng.normal(size=(4000, 3)) + labels[:, None] * [1, 0, -1]
    helpful, noise, contrary, bias = fit_weights([(values, labels)], [1, 1, 1])
    assert (helpful, noise, contrary, bias) == pytest.approx((1, 0.1, 0.1, -0.5), abs=0.12)


def test_a_signal_with_no_cases_keeps_its_stated_weight():
    labels = np.arange(100) % 2 == 0
    values = np.column_stack([labels, np.zeros(100)])
    assert fit_weights([(values, labels)], [1, 2.5])[1] == pytest.approx(2.5)


def test_the_threshold_falls_between_the_classes():
    scores = np.linspace(0, 1, 500)
    assert best_threshold(scores, scores > 0.6) == pytest.approx(0.6, abs=0.03)


def test_every_signal_has_been_calibrated():
    for flag, listed in signals.SIGNALS.items():
        assert list(calibration.shipped().blends[flag].weights) == [s.__name__ for s in listed]
