"""The public path of `papers.pair_baselines`."""

import sys

from visualgebra.papers import pair_baselines

sys.modules[__name__] = pair_baselines
