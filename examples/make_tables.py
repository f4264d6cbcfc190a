"""Write the synthetic tables in this folder: python examples/make_tables.py [FOLDER]

Every formula here is made up. Three tables copy the shape of a published study (its runs, inputs and
levels), and none of its data.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

# Each track's angle of approach in degrees. Those below 90 come from the north-east.
TRACKS = {"Alder": 20, "Cedar": 35, "Elm": 50, "Ginkgo": 65, "Birch": 120, "Dogwood": 140, "Fir": 160}
WAVE_INPUTS = {
    "radius": (20, 80),  # of the strongest winds, km
    "pressure_drop": (20, 90),  # hPa
    "speed": (5, 35),  # of the cyclone's eye, km/h
    "landfall": (-100, 100),  # along the coast from the site, km
    "tide": (-0.4, 0.4),  # m
}
# The gas saturation that each relative-permeability law leaves trapped.
LAWS = {
    "L01": 0.05, "L02": 0.20, "L03": 0.36, "L04": 0.06, "L05": 0.21,
    "L06": 0.35, "L07": 0.19, "L08": 0.37, "L09": 0.04, "L10": 0.34,
}  # fmt: skip
RIVER_INPUTS = [
    "photosynthesis", "light_saturation", "nutrient_saturation", "capacity", "algae_mortality",
    "algae_excretion", "algae_respiration", "algae_best_temperature", "algae_tolerance", "scouring",
    "consumption", "food_saturation", "assimilation", "grazer_mortality", "grazer_excretion",
    "grazer_respiration", "grazer_best_temperature", "grazer_tolerance", "drift", "predation",
]  # fmt: skip
LIGANDS = {"P1": 1.5, "P2": 1.3, "P3": 1.6, "P4": 1.4, "N1": -1.2, "N2": -1.0, "N3": -1.3, "N4": -1.1}
BASES = {"carbonate": 0.5, "phosphate": 0.6, "acetate": -0.7, "amine": -0.4}
SOLVENTS = {"dioxane": 0.5, "toluene": 0.2, "ethanol": -0.7}
ADDITIVES = {"None": 0.0, "water": 0.3, "salt": -0.2}


def design(ranges: dict[str, tuple[float, float]], n_runs: int, rng: np.random.Generator) -> pd.DataFrame:
    """A Latin hypercube."""
    unit = qmc.LatinHypercube(len(ranges), rng=rng).random(n_runs)
    return pd.DataFrame(qmc.scale(unit, *zip(*ranges.values(), strict=True)), columns=list(ranges))


def balanced(levels: list[str], n_runs: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.resize(levels, n_runs))


def waves() -> pd.DataFrame:
    """Wave height in metres at one site, for cyclones on seven tracks in two groups."""
    rng = np.random.default_rng(1)
    runs = design(WAVE_INPUTS, 100, rng).round(dict.fromkeys(WAVE_INPUTS, 1) | {"tide": 2})
    runs["track"] = balanced(list(TRACKS), len(runs), rng)
    angle = runs["track"].map(TRACKS)
    north_east = angle < 90
    miss = (runs["landfall"] - np.where(north_east, 30, -25)) / (70 + runs["radius"])
    wind = np.sqrt(runs["pressure_drop"] / 50) * (1 + runs["speed"] / 120)
    exposure = np.where(north_east, 8.0, 5.0) * (1 - angle / 1500)
    height = 1 + exposure * wind * np.exp(-(miss**2)) + 0.5 * runs["tide"]
    return runs.assign(height=(height + rng.normal(0, 0.12, len(runs))).round(2))


def new_waves() -> pd.DataFrame:
    """Scenarios to predict. The last is stronger than any run."""
    rows = [
        (40, 55, 15, 20, 0.0, "Alder"),
        (40, 55, 15, 20, 0.0, "Fir"),
        (65, 80, 25, 35, 0.3, "Elm"),
        (30, 35, 10, -60, -0.2, "Birch"),
        (70, 105, 30, 25, 0.3, "Cedar"),
    ]
    return pd.DataFrame(rows, columns=[*WAVE_INPUTS, "track"])


def storage() -> pd.DataFrame:
    """Megatonnes of CO₂ still mobile in an aquifer, under ten laws in three groups."""
    rng = np.random.default_rng(2)
    runs = design({"porosity": (0.08, 0.28), "permeability": (1, 3)}, 100, rng)
    runs = runs.assign(porosity=runs["porosity"].round(3), permeability=(10 ** runs["permeability"]).round(1))
    runs["anisotropy"] = balanced(["minor", "medium", "large"], len(runs), rng)
    runs["gradient"] = balanced(["absent", "active"], len(runs), rng)
    runs["capillarity"] = balanced(["absent", "active"], len(runs), rng)
    runs["law"] = balanced(list(LAWS), len(runs), rng)
    sweep = np.tanh(np.log10(runs["permeability"]) - 1.2) + 0.25 * (runs["gradient"] == "active")
    layering = runs["anisotropy"].map({"minor": 0.0, "medium": 0.2, "large": 0.5})
    trapped = runs["law"].map(LAWS) * (4 + 2.5 * sweep) + layering + 0.08 * (runs["capillarity"] == "active")
    mobile = 25 * (runs["porosity"] / 0.28) ** 0.6 * np.exp(-trapped + rng.normal(0, 0.04, len(runs)))
    return runs.assign(mobile=mobile.round(3))


def river() -> pd.DataFrame:
    """Algae and their grazers after 60 days. Each input multiplies a nominal rate or constant."""
    runs = design(dict.fromkeys(RIVER_INPUTS, (0.75, 1.25)), 100, np.random.default_rng(3)).round(3)
    algae, grazers, step = np.full(len(runs), 2.0), np.full(len(runs), 0.3), 0.05
    x = {name: column.to_numpy() for name, column in runs.items()}

    def comfort(species: str) -> np.ndarray:
        return np.exp(-(((1 - x[f"{species}_best_temperature"]) / x[f"{species}_tolerance"]) ** 2))

    limits = (1 + 0.3 * x["light_saturation"]) * (1 + 0.2 * x["nutrient_saturation"])
    growth = 0.6 * x["photosynthesis"] * comfort("algae") / limits
    algae_loss = 0.04 * x["algae_mortality"] + 0.01 * (
        x["algae_excretion"] + x["algae_respiration"] + x["scouring"]
    )
    grazer_loss = 0.04 * x["grazer_mortality"] + 0.005 * (
        x["grazer_excretion"] + x["grazer_respiration"] + x["drift"] + x["predation"]
    )
    for _ in range(round(60 / step)):
        eaten = (
            0.5 * x["consumption"] * comfort("grazer") * grazers * algae / (12 * x["food_saturation"] + algae)
        )
        algae = algae + step * (algae * (growth * (1 - algae / (20 * x["capacity"])) - algae_loss) - eaten)
        grazers = grazers + step * (0.35 * x["assimilation"] * eaten - grazer_loss * grazers)
    return runs.assign(periphyton=algae.round(3), grazers=grazers.round(4))


def reactions() -> pd.DataFrame:
    """Yields in percent of 48 of the 288 combinations. Poor ones give exactly 0."""
    rng = np.random.default_rng(4)
    effects = {"ligand": LIGANDS, "base": BASES, "solvent": SOLVENTS, "additive": ADDITIVES}
    runs = pd.DataFrame(product(*effects.values()), columns=list(effects))
    runs = runs.iloc[rng.permutation(len(runs))[:48]]
    score = sum(runs[name].map(effect) for name, effect in effects.items())
    score += 0.6 * ((runs["base"] == "phosphate") & (runs["additive"] == "water")) - 0.7
    percent = 112 / (1 + np.exp(-score)) - 10 + rng.normal(0, 2.5, len(runs))
    return runs.assign(**{"yield": percent.clip(0, 100).round(1)})


TABLES = {
    "waves": waves,
    "waves_new": new_waves,
    "co2_storage": storage,
    "river": river,
    "reactions": reactions,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for name, make in TABLES.items():
        make().to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
