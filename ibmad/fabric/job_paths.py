"""Counts the paths among a job's hosts on each link, on the grid that `paths` describes."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ibmad.fabric.model import Port
from ibmad.fabric.paths import Paths


class JobPaths(Paths):
    """A path leads from one adapter port to one LID of another."""

    def counts(self) -> dict[Port, int]:
        """For each port that paths leave by, how many do. Paths that loop count until they meet a switch twice."""
        by_channel = np.zeros(len(self._leads_to))
        for batch in self._batches():
            senders = self._senders(slice(batch.first_goal, batch.first_goal + batch.width)).ravel()
            cells = np.flatnonzero(senders)
            weights = senders[cells].astype(float)
            passed = np.zeros(len(batch.onward), bool)
            ending, _ = self._split_off_loops(batch)
            loops = np.ones(len(batch.onward), bool)
            loops[ending] = False
            while len(cells):
                by_channel += np.bincount(batch.channel[cells], weights, len(by_channel))
                passed[cells] = True
                ahead = batch.onward[cells]
                goes_on = (ahead >= 0) & ~(loops[cells] & passed[np.maximum(ahead, 0)])
                cells, places = np.unique(ahead[goes_on], return_inverse=True)
                weights = np.bincount(places, weights[goes_on], len(cells))
        counts = {self.port(channel): int(by_channel[channel]) for channel in np.flatnonzero(by_channel).tolist()}
        planes = self._goal_plane.tolist()
        in_plane = Counter(planes)
        hosts = (host for _, host in self.goals)
        return counts | {host: in_plane[plane] - len(host.lids) for host, plane in zip(hosts, planes, strict=True)}
