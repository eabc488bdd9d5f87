"""Finding the concepts that the pixels do not show, such as whether an item is in stock."""

from torch import Tensor

_LEAST_MARGIN, _MOST_MARGIN = 0.04, 0.2  # of AUC above one half
_STANDARD_ERRORS = 2.5
_FEWEST = 10  # of each answer: with less, a concept is short of labels, which is another matter


def at_chance(logits: Tensor, targets: Tensor, count: int) -> list[int]:
    """Those of the first `count` columns whose held-out logits rank their targets no better than chance could."""
    found = []
    for column in range(count):
        true, false = (logits[targets[:, column].round() == answer, column] for answer in (1, 0))
        if min(len(true), len(false)) >= _FEWEST:
            true, false = (each[:: 1 + len(each) // 1000] for each in (true, false))
            auc = 0.5 + float((true[:, None] - false).sign().mean()) / 2
            error = ((len(true) + len(false) + 1) / (12 * len(true) * len(false))) ** 0.5
            if auc < 0.5 + min(max(_STANDARD_ERRORS * error, _LEAST_MARGIN), _MOST_MARGIN):
                found.append(column)
    return found
