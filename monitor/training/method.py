"""A method: which projection and classifier to fit, and with what parameters."""

from typing import Annotated, Literal, get_args

import msgspec

ProjectionName = Literal["ndge", "ndge-normalized", "kernel-ndge", "pca", "fda", "lpp", "kpca", "keca"]
ClassifierName = Literal["gaussian", "centre", "knn", "naive-bayes", "logistic", "tree", "svm"]
FrontName = Literal["none", "pca", "autoencoder"]
PROJECTIONS: tuple[ProjectionName, ...] = get_args(ProjectionName)
CLASSIFIERS: tuple[ClassifierName, ...] = get_args(ClassifierName)
FRONTS: tuple[FrontName, ...] = get_args(FrontName)
DISCRIMINANTS = ("ndge", "ndge-normalized", "kernel-ndge", "fda")  # They learn from the labels.
KERNELS = ("kernel-ndge", "kpca", "keca")

Count = Annotated[int, msgspec.Meta(ge=1, le=1000)]
Positive = Annotated[float, msgspec.Meta(ge=1e-9, le=1e9)]


class Method(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    projection: ProjectionName = "ndge"
    classifier: ClassifierName = "gaussian"
    front: FrontName = "none"
    front_dimension: Count = 32
    dimension: Count | None = None  # None: chosen from the training data
    neighbours: Count = 10  # of the same class, in a graph
    rivals: Count = 6  # neighbours of other classes
    heat: Positive = 1.0  # t of an edge's weight exp(-d²/t), in median squared lengths of edges
    kernel_width: Positive = 256.0  # 2σ² of a Gaussian kernel, in median squared distances
    regularisation: Positive = 1e-3
    svm_c: Positive = 10.0
    svm_gamma: Positive = 1.0  # in inverse median squared distances
