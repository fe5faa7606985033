import numpy as np
import pytest

from affreview.scanning import signals
from affreview.scanning.calibration import shipped_calibration
from affreview.training.calibrate import Table, fit_weights, threshold_for


def test_a_signal_gets_weight_only_if_it_points_the_right_way():
    rng = np.random.default_rng(0)
    labels = rng.random(4000) < 0.1
    values = rng.normal(size=(4000, 3)) + labels[:, None] * [1, 0, -1]
    helpful, noise, contrary, bias = fit_weights([Table(values, labels * 1.0)], [1, 1, 1])
    assert (helpful, noise, contrary, bias) == pytest.approx((1, 0.1, 0.1, -0.5), abs=0.12)


def test_a_signal_with_no_cases_keeps_its_stated_weight():
    labels = np.arange(100) % 2 == 0
    values = np.column_stack([labels, np.zeros(100)])
    assert fit_weights([Table(values, labels * 1.0)], [1, 2.5])[1] == pytest.approx(2.5)


def test_what_only_tells_the_bots_apart_earns_no_weight():
    rng = np.random.default_rng(0)
    tables = [
        Table(rng.normal(bot, size=(2000, 1)), rng.random(2000) < 0.1 + bot / 2) for bot in (0, 1)
    ]
    tables = [Table(values, labels * 1.0) for values, labels in tables]
    assert fit_weights(tables, [1])[0] == pytest.approx(0.1, abs=0.05)


def test_a_feeling_is_named_from_where_it_is_right_often_enough():
    scores = np.linspace(0, 1, 1000)
    assert threshold_for(scores, scores > 0.8, 0.8) == pytest.approx(0.75, abs=0.02)
    assert threshold_for(scores, scores > 0.1, 0.8) == 0.5
    assert threshold_for(np.array([0.6, 0.7]), np.array([True, True]), 0.8) == 0.9


def test_every_signal_has_been_calibrated():
    for flag, listed in signals.SIGNALS.items():
        assert list(shipped_calibration().blends[flag].weights) == [s.__name__ for s in listed]
