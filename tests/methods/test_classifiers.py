"""One contract for every classifier, and each frozen form against its original."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from monitor.training.classifiers import KEPT_ROWS, fit_classifier
from monitor.training.estimators import fit_estimator, freeze
from monitor.training.method import CLASSIFIERS, Method
from tests.methods.test_projections import AWKWARD, blobs

every_classifier = pytest.mark.parametrize(
    "method", [Method(classifier=n) for n in CLASSIFIERS], ids=CLASSIFIERS
)
class_counts = pytest.mark.parametrize("classes", [2, 3, 7])


def overlapping(classes):
    z, y = blobs(features=3, classes=classes, noise=5)
    return z[20:], y[20:], blobs(rows=300, features=3, classes=classes, seed=1, noise=7)[0]


@every_classifier
def test_names_new_rows_alike_in_any_batch(method):
    classifier, (new, truth) = fit_classifier(method, *blobs()), blobs(rows=80, seed=1)
    costs = classifier.costs(new)
    assert (costs.argmin(axis=1) == truth).mean() > 0.95
    np.testing.assert_allclose(np.vstack([classifier.costs(row[None]) for row in new]), costs, atol=1e-8)
    assert classifier.costs(new[:0]).shape == (0, 4)


@every_classifier
def test_a_rare_class_is_not_outvoted(method):
    z, y = blobs(rows=500, features=2, classes=2)
    new, truth = blobs(features=2, classes=2, seed=1)
    assert (fit_classifier(method, z[:508], y[:508]).costs(new).argmin(axis=1) == truth).mean() > 0.85


@every_classifier
@pytest.mark.parametrize("case", [name for name in AWKWARD if "billion" not in name and "alike" not in name])
def test_awkward_data_gives_finite_costs(method, case):
    z, y = AWKWARD[case](*blobs(rows=20))
    costs = fit_classifier(method, z, y).costs(np.vstack((z, z + 1e9)))
    assert costs.shape == (2 * len(z), y.max() + 1) and np.isfinite(costs).all()


@class_counts
@pytest.mark.parametrize("name", ["naive-bayes", "logistic", "tree"])
def test_frozen_probabilities_are_the_originals(name, classes):
    z, y, new = overlapping(classes)
    original = fit_estimator(Method(classifier=name), z, y)
    costs = freeze(original).costs(new)
    np.testing.assert_array_equal(costs.argmin(axis=1), original.predict(new))
    np.testing.assert_allclose(
        softmax(-costs / 2, axis=1), original.predict_proba(new), atol=0.01 if name == "tree" else 1e-9
    )


@class_counts
def test_the_frozen_svm_has_the_originals_margins_and_votes(classes):
    z, y, new = overlapping(classes)
    original = fit_estimator(Method(classifier="svm"), z, y).set_params(decision_function_shape="ovo")
    frozen, duels = freeze(original), original.decision_function(new)
    margins = frozen.margins(new)[:, *np.triu_indices(classes, 1)]
    np.testing.assert_allclose(margins, duels if classes > 2 else -duels[:, None], atol=1e-8)
    np.testing.assert_array_equal(frozen.costs(new).argmin(axis=1), original.predict(new))


@class_counts
@pytest.mark.parametrize(
    ("name", "original"), [("knn", KNeighborsClassifier(10)), ("centre", NearestCentroid())]
)
def test_distance_classifiers_predict_as_scikit_learn(name, original, classes):
    z, y, new = overlapping(classes)
    ours = fit_classifier(Method(classifier=name), z, y)
    scales = ours.scales if name == "centre" else 1
    np.testing.assert_array_equal(
        ours.costs(new).argmin(axis=1), original.fit(z / scales, y).predict(new / scales)
    )


def test_what_is_kept_of_a_long_history_is_bounded():
    z, y = blobs(rows=5000, features=2, noise=5)
    assert len(fit_classifier(Method(classifier="knn"), z, y).points) == KEPT_ROWS["knn"]
    assert len(fit_classifier(Method(classifier="svm"), z, y).vectors) <= KEPT_ROWS["svm"]
