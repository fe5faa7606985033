import numpy as np

from affreview.stats import classifier
from affreview.stats.metrics import auc


def examples(count=300, width=200):
    chance = np.random.default_rng(0)
    return chance, (chance.normal(size=(count, width)) / width**0.5).astype(np.float32)


def test_it_learns_a_rare_class_and_gives_standard_scores():
    chance, vectors = examples()
    labels = chance.random(300) < 0.1
    vectors[:, 0] += 0.5 * (labels - labels.mean())
    fitted, held_out = classifier.fit(vectors[:150], labels[:150], np.arange(150), vectors)
    scores = fitted.score(vectors)
    assert min(auc(labels[150:], scores[150:]), auc(labels[:150], held_out)) > 0.9
    assert np.allclose([scores.mean(), scores.std()], [0, 1], atol=1e-4)


def test_a_regression_settles_where_the_labels_contradict_its_prior():
    chance, prior, spread = np.random.default_rng(0), np.array([2.0, 0.0]), np.array([0.4, 1.5])
    for count in range(2, 60):
        inputs = np.column_stack([chance.normal(2.5, 0.5, count), np.ones(count)])
        labels = chance.random(count) < 0.3
        slopes = classifier.logistic(inputs, labels, prior, spread)
        errors = labels - 1 / (1 + np.exp(-inputs @ slopes))
        assert np.allclose(inputs.T @ errors, (slopes - prior) / spread**2, atol=0.01)


def test_a_held_out_score_owes_nothing_to_its_own_group():
    chance, vectors = examples(100)
    groups = np.repeat(np.arange(100), 3)
    labels = (chance.random(100) < 0.5)[groups]
    fitted, held_out = classifier.fit(vectors[groups], labels, groups, vectors)
    assert auc(labels, fitted.score(vectors[groups])) > 0.95
    assert auc(labels, held_out) < 0.65


def test_one_group_or_vectors_that_are_all_alike_give_no_scores():
    labels, alike = np.array([True, False] * 3), np.zeros((6, 4), np.float32)
    fitted, _ = classifier.fit(alike, labels, np.arange(6), alike)
    assert not fitted.score(alike).any()
    assert not classifier.fit(examples(6)[1], labels, np.zeros(6, int), examples()[1])[1].any()
