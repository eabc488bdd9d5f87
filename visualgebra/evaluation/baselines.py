"""The public path of `papers.baselines`."""

import sys

from visualgebra.papers import baselines

sys.modules[__name__] = baselines
