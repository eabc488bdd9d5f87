from . import baselines as baselines, pair_baselines as pair_baselines
from .drawn_objects import draw_objects as draw_objects
from .drawn_scenes import draw_scenes as draw_scenes
from .plots import plot_complexity as plot_complexity
from .protocols import PairImages as PairImages, PairSplit as PairSplit, read_pair_folder as read_pair_folder
from .protocols import average_precision as average_precision, calibration_error as calibration_error
from .protocols import compare as compare, complexity_study as complexity_study
from .protocols import pair_metrics as pair_metrics, run_pair_method as run_pair_method
from .protocols import pooled_metrics as pooled_metrics, precision_at as precision_at
