"""Average-linkage clustering for heat maps. Importing SciPy's takes longer than a figure."""

import numpy as np

from epiarbor.runtime.arrays import Floats


def average_linkage(rows: Floats) -> list[tuple[int, int, float]]:
    """The two clusters of each join, and their mean Euclidean distance, from the lowest join.

    As in SciPy, the rows are the clusters 0 to n - 1, and each join makes the next number.
    """
    count = len(rows)
    distances = np.array([np.sqrt(((rows - row) ** 2).sum(axis=1)) for row in rows])
    np.fill_diagonal(distances, np.inf)
    clusters, sizes, nearest = list(range(count)), np.ones(count), distances.argmin(axis=1)
    joins = []
    for number in range(count, 2 * count - 1):
        kept = int(distances[np.arange(count), nearest].argmin())
        freed = int(nearest[kept])
        joins.append((clusters[kept], clusters[freed], float(distances[kept, freed])))
        pair = [kept, freed]
        distances[kept] = distances[:, kept] = np.average(distances[pair], 0, sizes[pair])
        distances[freed] = distances[:, freed] = np.inf
        clusters[kept], sizes[kept], sizes[freed] = number, sizes[pair].sum(), 0
        # A mean of two distances is never below both, so the other rows keep their nearest.
        stale = ((nearest == kept) | (nearest == freed)) & (sizes > 0)
        nearest[stale] = distances[stale].argmin(axis=1)
    return joins


def dendrogram(rows: Floats) -> tuple[list[int], Floats]:
    """The order of two or more rows, and for each join four corners, as place and height."""
    joins = average_linkage(rows)
    # The side with the higher values comes first, so that states stay near their order.
    members = [[leaf] for leaf in range(len(rows))]
    for first, second, _ in joins:
        sides = sorted((members[first], members[second]), key=lambda side: -rows[side].mean())
        members.append(sides[0] + sides[1])
    places = np.argsort(members[-1]).astype(float).tolist()
    heights = [0.0] * len(rows)
    elbows = []
    for first, second, height in joins:
        across = np.repeat([places[first], places[second]], 2)
        elbows.append(np.column_stack([across, [heights[first], height, height, heights[second]]]))
        places.append(across.mean())
        heights.append(height)
    return members[-1], np.array(elbows)
