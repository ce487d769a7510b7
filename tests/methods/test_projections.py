"""One contract for every projection, agreement with scikit-learn, and the mistakes that circulate."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from monitor.training.classifiers import fit_classifier
from monitor.training.dimension import accuracy_by_dimension
from monitor.training.graphs import graph_scatter, neighbour_graph
from monitor.training.method import KERNELS, PROJECTIONS, Method
from monitor.training.projections import ANCHORS, fit_projection

METHODS = {name: Method(name) for name in PROJECTIONS} | {
    "pca front": Method(front="pca", front_dimension=6),
    "autoencoder front": Method(front="autoencoder", front_dimension=6),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def blobs(rows=60, features=8, classes=4, seed=0, noise=1.0):
    y = np.arange(classes).repeat(rows)
    centres = 4 * np.random.default_rng(99).normal(size=(classes, features))
    return centres[y] + noise * np.random.default_rng(seed).normal(size=(len(y), features)), y


def accuracy(project, train, test, classifier="centre"):
    fitted = fit_classifier(Method(classifier=classifier), project(train[0]), train[1])
    return (fitted.costs(project(test[0])).argmin(axis=1) == test[1]).mean()


def assert_same_up_to_sign(a, b):
    np.testing.assert_allclose(a * np.sign((a * b).sum(axis=0)), b, atol=1e-6)


@every_method
def test_separates_classes_in_new_rows(method):
    assert accuracy(fit_projection(method, *blobs()).apply, blobs(), blobs(seed=1), "gaussian") > 0.95


@every_method
def test_is_repeatable_and_row_by_row_equals_batch(method):
    x, y = blobs()
    before = x.copy()
    projection = fit_projection(method, x, y)
    z = projection.apply(x)
    np.testing.assert_array_equal(x, before)
    np.testing.assert_array_equal(fit_projection(method, x, y).apply(x), z)
    np.testing.assert_allclose(np.vstack([projection.apply(row[None]) for row in x]), z, atol=1e-6)
    assert projection.apply(x[:0]).shape == (0, z.shape[1])
    assert (np.diff(projection.spectrum) <= 0).all()


@pytest.mark.parametrize("name", PROJECTIONS)
def test_a_smaller_dimension_is_the_start_of_a_larger(name):
    x, y = blobs()
    two, three = (fit_projection(Method(name, dimension=d), x, y).apply(x) for d in (2, 3))
    np.testing.assert_allclose(two, three[:, :2], atol=1e-8)


AWKWARD = {
    "one class": lambda x, y: (x, 0 * y),
    "one feature": lambda x, y: (x[:, :1], y),
    "constant and copied features": lambda x, y: (np.column_stack((x, x[:, 0], 0 * y)), y),
    "frozen rows": lambda x, y: (np.where(y[:, None] == 2, 7.0, x), y),
    "all rows alike": lambda x, y: (0 * x, y),
    "a class of one row": lambda x, y: (x, np.append(y[:-1], 4)),
    "more features than rows": lambda x, y: blobs(rows=5, features=40),
    "a fault of a billion deviations": lambda x, y: (np.where(y[:, None] == 3, 1e9 * x[:, :1], x), y),
}


@every_method
@pytest.mark.parametrize("spoil", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data_gives_finite_components(method, spoil):
    x, y = spoil(*blobs(rows=20))
    z = fit_projection(method, x, y).apply(np.vstack((x, 1e9 + x)))
    assert z.shape[1] >= 1 and z.dtype == float and np.isfinite(z).all()


def test_pca_agrees_with_scikit_learn():
    (x, y), (new, _) = blobs(), blobs(seed=1)
    ours, theirs = fit_projection(Method("pca", dimension=4), x, y), PCA(4).fit(x)
    assert_same_up_to_sign(ours.apply(new), theirs.transform(new))
    np.testing.assert_allclose(
        ours.residual(new), new - theirs.inverse_transform(theirs.transform(new)), atol=1e-9
    )


def test_fda_agrees_with_scikit_learn():
    x, y = (part[25:] for part in blobs())
    ours = fit_projection(Method("fda", dimension=3, regularisation=1e-9), x, y).apply(x)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit_transform(x, y)
    assert_same_up_to_sign(ours, theirs - theirs.mean(axis=0))


def test_kpca_agrees_with_scikit_learn_and_centres_new_rows_by_the_training_means():
    x, y = blobs()
    new = blobs(seed=1)[0][:40] + 2
    ours = fit_projection(Method("kpca", dimension=5, kernel_width=1), x, y)
    assert_same_up_to_sign(
        ours.apply(new), KernelPCA(5, kernel="rbf", gamma=1 / ours.width).fit(x).transform(new)
    )


def test_nystrom_anchors_come_close_to_the_whole_kernel():
    x, y = blobs(rows=400)
    ours = fit_projection(Method("kpca", dimension=3, kernel_width=1), x, y)
    theirs = KernelPCA(3, kernel="rbf", gamma=1 / ours.width).fit_transform(x)
    assert len(ours.anchors) == ANCHORS < len(x)
    assert subspace_angles(ours.apply(x), theirs).max() < 1e-3


def test_keca_ranks_the_uncentred_kernel_by_entropy():
    x, y = blobs()
    ours = fit_projection(Method("keca", dimension=5, kernel_width=0.25), x, y)
    kernel = np.exp(-cdist(x, x, "sqeuclidean") / ours.width)
    values, vectors = np.linalg.eigh(kernel)
    entropies = values * vectors.sum(axis=0) ** 2
    best = np.argsort(-entropies)[:5]
    assert list(best) != list(np.argsort(-values)[:5])
    assert_same_up_to_sign(ours.apply(x), kernel @ vectors[:, best] / np.sqrt(values[best]))
    # A centred kernel sums to zero, and would leave only round-off to rank by.
    assert ours.spectrum.sum() == pytest.approx(kernel.mean())


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("rows", [60, 300], ids=["whole kernel", "anchors"])
def test_kernel_components_do_not_depend_on_the_order_of_rows(name, rows):
    x, y = blobs(rows)
    order, method = np.random.default_rng(0).permutation(len(x)), Method(name, dimension=6)
    np.testing.assert_allclose(
        fit_projection(method, x[order], y[order]).apply(x), fit_projection(method, x, y).apply(x), atol=1e-9
    )


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 30), st.booleans())
def test_graphs_are_symmetric_and_join_the_right_rows(seed, count, same):
    x, y = blobs(rows=12, seed=seed)
    graph = neighbour_graph(x, y, count, 1.0, same).toarray()
    np.testing.assert_array_equal(graph, graph.T)
    allowed = ((y[:, None] == y) == same) & ~np.eye(len(y), dtype=bool)
    nearest = np.where(allowed, cdist(x, x), np.inf).argsort(axis=1)[:, :count]
    joined = np.zeros_like(allowed)
    np.put_along_axis(joined, nearest, True, axis=1)
    np.testing.assert_array_equal(graph > 0, (joined | joined.T) & allowed)


@pytest.mark.parametrize("name", ["ndge", "ndge-normalized"])
def test_ndge_solves_its_eigenproblem_and_whitens_the_within_matrix(name):
    x, y = blobs()
    method = Method(name, dimension=8)
    projection, centred = fit_projection(method, x, y), x - x.mean(axis=0)

    def scatter(count, same):
        weights = neighbour_graph(x, y, count, method.heat, same).toarray()
        degrees = weights.sum(axis=1)
        if name == "ndge":
            return centred.T @ (np.diag(degrees) - weights) @ centred / degrees.sum()
        return centred.T @ (np.eye(len(x)) - weights / np.sqrt(np.outer(degrees, degrees))) @ centred / len(x)

    a, within = projection.matrix, scatter(method.neighbours, True) + method.regularisation * np.eye(8)
    np.testing.assert_allclose(a.T @ within @ a, np.eye(8), atol=1e-8)
    np.testing.assert_allclose(
        a.T @ scatter(method.rivals, False) @ a, np.diag(projection.spectrum), atol=1e-8
    )


def test_the_normalised_laplacian_guards_a_row_without_neighbours():
    x, y = blobs(rows=5)
    y[-1] = 9
    assert np.isfinite(graph_scatter(x, neighbour_graph(x, y, 3, 1.0, True), normalized=True)).all()


def test_unit_length_ndge_directions_would_lose_accuracy():
    def quiet_signal_in_loud_noise(seed):
        signal, y = blobs(features=2, seed=seed)
        return np.hstack((signal / 10, 5 * np.random.default_rng(seed).normal(size=(len(y), 4)))), y

    train, test = quiet_signal_in_loud_noise(1), quiet_signal_in_loud_noise(2)
    projection = fit_projection(Method(dimension=6), *train)
    lengths = np.linalg.norm(projection.matrix, axis=0)
    assert accuracy(projection.apply, train, test) > 0.3 + accuracy(
        lambda x: projection.apply(x) / lengths, train, test
    )


def test_ndge_builds_no_square_array():
    x, y = blobs(rows=1500)
    tracemalloc.start()
    fit_projection(Method(dimension=3), x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) ** 2 * 8 / 5


@pytest.mark.parametrize("useful", [14, 20])
def test_the_dimension_follows_the_training_data(useful):
    y = np.arange(useful + 1).repeat(100)
    x = np.random.default_rng(0).normal(size=(len(y), 40))
    x[:, :useful] += 6 * np.eye(useful + 1)[y, 1:]
    assert 0.7 * useful <= fit_projection(Method("pca"), x, y).apply(x).shape[1] <= useful


def test_one_pass_gives_the_accuracy_of_every_dimension():
    (x, y), (new, truth) = blobs(noise=4), blobs(seed=1, noise=4)
    each = [accuracy_by_dimension(x[:, :d], y, new[:, :d], truth)[-1] for d in range(1, 9)]
    np.testing.assert_allclose(accuracy_by_dimension(x, y, new, truth), each)
    assert each[0] < each[-1]
