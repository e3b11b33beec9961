"""Smaller ensembles.

The functions here take a plain array of samples, (replicas, ...), and return the mixing matrix,
(members, replicas). `Ensemble` has a method for each, which also reports how faithful it is.
"""

from replicafit.reduce.gan import gan, train_gan
from replicafit.reduce.matrices import compress, hessian, smpdf, synthesize
from replicafit.reduce.weights import effective_replicas, reweight, unweight

__all__ = [
    "compress",
    "effective_replicas",
    "gan",
    "hessian",
    "reweight",
    "smpdf",
    "synthesize",
    "train_gan",
    "unweight",
]
