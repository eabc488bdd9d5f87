"""Connected components: grouping things by the keys that they share."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence


def connected(keys: Sequence[Collection[Hashable]]) -> list[list[int]]:
    """Return the positions in `keys`, in groups that share no key. Groups and positions keep their order.

    >>> connected(["ab", "c", "da"])
    [[0, 2], [1]]
    """
    holders = defaultdict(list)
    for position, own in enumerate(keys):
        for key in own:
            holders[key].append(position)
    groups, seen = [], set()
    for start in range(len(keys)):
        group, waiting = [], [start]
        while waiting:
            if (position := waiting.pop()) not in seen:
                seen.add(position)
                group.append(position)
                waiting += (other for key in keys[position] for other in holders.pop(key, ()))
        if group:
            groups.append(sorted(group))
    return groups
