"""Kernel formulas with their derivatives, and the `Structure` that combines them."""

from catsearch.kernels.base import REGISTRY, Factor, LevelKernel, Resemblance, level_kernel, register
from catsearch.kernels.described import Described
from catsearch.kernels.exchangeable import CompoundSymmetry, Independent, NoEffect, OneHot
from catsearch.kernels.factorised import EHH, Hypersphere, LowRank
from catsearch.kernels.latent import LVGP, Wasserstein
from catsearch.kernels.nested import Nested
from catsearch.kernels.ordinal import Cosine, Ordinal
from catsearch.kernels.partial import Only
from catsearch.kernels.structure import Structure, Term

__all__ = [
    "EHH", "LVGP", "REGISTRY", "CompoundSymmetry", "Cosine", "Described", "Factor", "Hypersphere",
    "Independent", "LevelKernel", "LowRank", "Nested", "NoEffect", "OneHot", "Only", "Ordinal", "Resemblance",
    "Structure", "Term", "Wasserstein", "level_kernel", "register",
]  # fmt: skip
