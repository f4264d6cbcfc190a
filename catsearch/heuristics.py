"""The search's heuristics. None follows from a model: each was picked by experience on benchmarks.

They decide which structures are tried, in what order, from where and for how long. They never enter a
saved model's answers, so they can be retuned freely. `python -m benchmarks.ablation` measures those that
rank, weigh and calibrate.
"""

# --- The trials. Their order comes from `search.sampler`, whose weights are learned and not set by hand.

MOST_VARIANTS = 10  # of one family of level kernels
INCLUDED_AT_ONCE = (1, 3, 8)  # left-out inputs that one move brings back
FRONT_PARENTS = 3  # members of the front that a trial may start from, beside the leaders

# --- How long a fit goes on.

HOPELESS_GAP = 35.0  # in log evidence below the parent's, past which a fit is abandoned
FOLD_HOPELESS_GAP = 20.0  # quicker; it now and then loses an exact model, which in a fold is not delivered
HOPELESS_HORIZON = 12  # iterations over which the present pace is assumed to last
SITE_ROUNDS = 3  # of optimising and settling the sites in turn
POLISHED = 3  # leaders that may go on after running out of iterations

# --- Where a fit starts. Offsets are from the centre of the prior, on a log scale.

SMOOTH_START, WIGGLY_START = -0.5, -2.2  # of the length-scales, in the first and second cold start
WIGGLY_START_NOISE = -3.0
START_LEVEL_DISTANCES = (0.5, 1.2)  # between levels, in those two starts
START_JITTER, START_SCATTER = 0.05, 0.8  # in prior deviations: of those two starts, and of the others
INHERITED_NOISE_SHARE = 0.03  # of the parent's leave-one-out error: the least nugget that a child starts with

# --- What a move takes from its parent. Length-scales are logs, relative to an input's range.

NEARLY_LOG = 0.2  # a Box-Cox power that is rounded to a log
STRONG_INPUT = 1.2  # a length-scale within this of the shortest
WEAK_INPUT = 1.8  # a length-scale further than this from the shortest
PRUNING = {"inert": (25.0, 1e-3), "weak": (1.0, 0.03)}  # shortest length pruned, flattest level matrix kept
FADED_VARIANCE = 0.003  # of a term, relative to the core's
MOST_WARPED, MOST_TERMS = 12, 14
MOST_INPUTS_IN_SUM = {"main effects": 8, "by input": 5, "by pair": 4}

# --- What a table can afford.

PARAMETERS_PER_RUN, MOST_PARAMETERS = 0.85, 250  # of one level kernel; the first holds for ridges too
JACOBIAN_PER_SQUARED_ITERATION = 1200  # a line of 90 levels just fits under fast, and of 225 under thorough
RUNS_PER_TREND_FUNCTION, MOST_TREND_FUNCTIONS = 2.5, 150
RUNS_PER_NOISE_PARAMETER = 5
NOISELESS = 0.03  # a leave-one-out error, over the deviation of y, below which links and noise are not tried
FEWEST_RUNS_FOR_FITTED_OUTPUT = 10
MANY_INPUTS = 12  # past which the baselines are screened
PRIMARY_INPUTS = 6  # that get length-scales of their own in a screened baseline
MOST_FIDELITIES = 3  # levels of a factor that is tried as coarse and fine runs without being named so
DIRECTED_RUNS = (30, 400)  # between which networks and ridges are tried
DIRECTED_ERRORS = (0.01, 0.6)  # of the leader, over the deviation of y, between which they are tried
NETWORK_WEIGHTS = 500  # at most, in one network
ROWS_GROWTH = 3  # from one rung of successive halving to the next

# --- Ranking, weighing and calibrating. docs/methods.md gives the formulas in which these stand.

WRITTEN_OFF = 1.7  # times the plain GP's squared error, past which a likely model is charged for its misses
LOO_SHARE = 0.3  # of the ranking score, on nearly exact runs
NEARLY_EXACT = 0.2  # a leave-one-out error, over the standard deviation of y
CROWDED = (0.7, 0.9)  # parameters per run, over which that share fades to nothing
FEW_RUNS = (30, 50)  # over which it sets in
NEAR_COPY = 0.4  # the gap between two candidates' leave-one-out errors, over the size of those errors
TEMPERATURE = 10.0  # evidence at an optimum is overconfident, and the true model is never a candidate
COMMITTEE_SHARE = 0.6  # of the weight, before discounts and before held-out rows
TOLERATED_LOSS = 3.0  # times the leaders' loss, which is flattered by their having been chosen
DISCOUNT_POWER = 3
SAVING_POWER = 2  # a plain model with e times the leaders' squared error keeps at least 1 - e to this power
CHALLENGER_POWER = 1.5  # on the ratio of squared errors, in a challenger's odds against all the rest
NOISY_DIRECTIONS = 3.0  # the growth of that ratio for networks or ridges whose variance is all noise
CHALLENGER_ODDS = 0.5  # at equal errors
PRIOR_ROWS = 12.0  # the held-out rows that count as much as the prior weights
SMALLEST_WEIGHT = 0.01  # a member with less costs time in every prediction, and changes none
LEAST_LEADER = 0.05  # the same for a leader behind the first, since the other leaders are much like it
OPTIMISM = 0.35  # the runs' own residuals fall short by 1 + parameters per residual left free, to this power
DIRECTED_NARROWING, DIRECTED_TAIL = 0.25, 0.8  # of the log size and the tail, for networks or ridges alone
NOISE_KEPT = 0.4  # the share of the fitted noise variance below which no calibration shrinks
HELD_OUT_WEIGHT = 0.3  # of a held-out residual beside one of the model's own

# --- Shares of a time limit.

SEARCH_SHARE_ALONE = 0.92  # with no folds; also where the folds must end. The rest assembles the model.
SEARCH_SHARE_BEFORE_FOLDS, SEARCH_SHARE_BESIDE_FOLDS = 0.4, 0.8  # on one core, and on several
FOLDS_SHARE = 0.5
EXPLORING_SHARE = 0.3  # of a search on a large table, whose promotions take longer
LAST_REFIT_START = 0.9
