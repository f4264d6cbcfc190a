"""Six small numerical simulators with switches, limits and fronts. Nothing in catsearch was tuned on them."""

from collections.abc import Callable

import numpy as np
from numpy import exp, maximum, minimum, pi, sin, sqrt

from benchmarks.problems import Problem


def _stepped(slope: Callable, state: list, end: float, steps: int = 2000) -> np.ndarray:
    """The midpoint rule for all runs at once. Shape (variables, runs, steps)."""
    now, step, kept = np.array(np.broadcast_arrays(*state), float), end / steps, []
    for k in range(steps):
        half = now + step / 2 * np.array(slope(k * step, *now))
        now = now + step * np.array(slope((k + 0.5) * step, *half))
        kept.append(now)
    return np.stack(kept, axis=-1)


def fishery(effort, growth, stock, threshold):
    """The stock that is left, which collapses if fishing takes it below its threshold."""

    def slope(t, fish):
        return [growth * fish * (1 - fish) * (fish - threshold) - effort * fish]

    return _stepped(slope, [stock], 25)[0, :, -1]


def bumper(speed, mass, gap, foam):
    """The largest force on a foam bumper, which bottoms out on a stiff stop."""

    def force(x):
        return minimum(40 * maximum(x, 0), foam) + 300 * maximum(x - gap, 0)

    return force(_stepped(lambda t, x, v: (v, -force(x) / mass), [0 * speed, speed], 1.5)[0].max(axis=1))


def thermostat(outside, gain, insulation, heater):
    """Degree-hours below comfort in a room whose heater can saturate."""

    def slope(t, room, lack):
        power = np.clip(gain * (21 - room), 0, heater)
        return power - (room - outside - 4 * sin(2 * pi * t / 24)) / insulation, maximum(19 - room, 0)

    return _stepped(slope, [20 + 0 * gain, 0], 24)[1, :, -1]


def fermenter(dilution, feed, inoculum, strain):
    """Biomass in a stirred vessel with an inhibiting substrate, from which the cells can wash out."""

    def slope(t, cells, food):
        rate = strain * maximum(food, 0) / (0.5 + food + food**2 / 8)
        return (rate - dilution) * cells, dilution * (feed - food) - 2 * rate * cells

    return _stepped(slope, [inoculum, feed], 30)[0, :, -1]


def junction(arrivals, rush, green, layout):
    """The longest queue at a traffic light through a rush hour."""

    def slope(t, queue):
        served = layout * green * minimum(queue + 0.2, 1)
        return [arrivals * (1 + rush * exp(-(((t - 20) / 8) ** 2))) - served]

    return _stepped(slope, [0 * rush], 60)[0].max(axis=1)


def arch(push, rise, damping, duration, material):
    """The largest deflection of a shallow arch under a pulse, which can snap through."""

    def slope(t, x, v):
        return v, push * (t < duration) - damping * v - material * x * (x - rise) * (x - 2 * rise) / sqrt(
            rise
        )

    return _stepped(slope, [0 * push, 0], 12)[0].max(axis=1)


SIMULATORS = {
    "fishery": Problem(fishery, {"effort": (0, 0.2), "growth": (0.6, 1.5), "stock": (0.4, 1)},
                       {"threshold": [0.05, 0.1, 0.2, 0.25, 0.35]}, (120,)),
    "bumper": Problem(bumper, {"speed": (0.5, 3), "mass": (0.8, 2), "gap": (0.2, 0.6)},
                      {"foam": [2, 3, 5, 6, 9, 12]}, (120,)),
    "thermostat": Problem(thermostat, {"outside": (-10, 12), "gain": (0.5, 4), "insulation": (4, 14)},
                          {"heater": [1, 1.5, 2.5, 4]}, (100,)),
    "fermenter": Problem(fermenter, {"dilution": (0.1, 0.6), "feed": (2, 10), "inoculum": (0.1, 1)},
                         {"strain": [0.5, 0.6, 0.8, 1, 1.1]}, (120,)),
    "junction": Problem(junction, {"arrivals": (0.3, 1), "rush": (0.2, 1.5), "green": (0.35, 0.7)},
                        {"layout": [1.5, 1.8, 2.4, 3]}, (100,)),
    "arch": Problem(arch, {"push": (0.05, 0.8), "rise": (0.7, 1.3), "damping": (0.1, 0.6),
                           "duration": (1, 6)}, {"material": [0.6, 0.9, 1, 1.6, 2]}, (120,)),
}  # fmt: skip
