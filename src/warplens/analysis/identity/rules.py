"""Splitting the launches of one shape into kinds of work.

A feature splits launches only where it predicts their duration: its values must recur, grouping
by them must account for nearly all of the unusual durations, and chance must not explain that.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warplens.analysis.identity.features import UNKNOWN, Features, Values, describe, is_argument
from warplens.analysis.identity.likeness import REASONED_RATIO, UNREASONED_RATIO, scale, unusual
from warplens.model.arrays import Indices, Mask, Times

# An argument that differs is a reason to expect different work; a position alone is less of one.
_ARGUMENT_STEP, _POSITION_STEP = math.log(REASONED_RATIO), math.log(UNREASONED_RATIO)
_ARGUMENT_EVIDENCE_BITS, _POSITION_EVIDENCE_BITS = 3, 8
_MOST_UNUSUAL_LEFT, _MOST_VARIANCE_LEFT = 0.2, 0.1
_STRAY_SHARE = 0.01
_MOST_VALUES_IN_PHASES = 16
_FEWEST_LAUNCHES, _MOST_LAUNCHES = 4, 512
_PLACE_BITS = _MOST_LAUNCHES.bit_length()
_FEATURES_TRIED, _DEEPEST = 3, 3


@dataclass(frozen=True)
class Condition:
    feature: int
    values: tuple[int, ...]


Rule = tuple[Condition, ...]
"""All of its conditions hold for one kind of work."""


def might_split(durations: Times) -> bool:
    return _has_structure(scale(durations))


def _has_structure(scaled: Times) -> bool:
    enough = max(2, _STRAY_SHARE * len(scaled))
    return len(scaled) >= _FEWEST_LAUNCHES and unusual(scaled, _ARGUMENT_STEP) >= enough


def selects(rule: Rule, features: Features) -> Mask:
    mask = np.ones(len(features), bool)
    for condition in rule:
        mask &= np.isin(features.column(condition.feature), condition.values)
    return mask


def describe_rule(rule: Rule) -> str:
    words = (describe(condition.feature, list(condition.values)) for condition in rule)
    return " and ".join(dict.fromkeys(words))


def learn_rules(features: Features, durations: Times) -> list[Rule]:
    """One rule for each kind of work.

    `durations` is NaN for launches that must not be learnt from.
    """
    rows = np.flatnonzero(~np.isnan(durations))
    if len(rows) > _MOST_LAUNCHES:
        rows = rows[sorted(random.Random(0).sample(range(len(rows)), _MOST_LAUNCHES))]
    if not might_split(durations[rows]):
        return [()]
    ids = features.candidates()
    table = np.array([features.column(feature)[rows] for feature in ids])
    leaves = _Learner(ids, table, scale(durations[rows])).split(np.arange(len(rows)), _DEEPEST)
    return [rule for rule, _ in leaves]


@dataclass
class _Learner:
    ids: list[int]
    table: NDArray[np.int64]
    scaled: Times

    def split(self, rows: Indices, depth: int) -> list[tuple[Rule, Indices]]:
        whole: list[tuple[Rule, Indices]] = [((), rows)]
        if not depth or not _has_structure(self.scaled[rows]):
            return whole
        tried = (self._split_on(index, rows, depth) for index in self._most_promising(rows))
        return next(filter(None, tried), whole)

    def _most_promising(self, rows: Indices) -> list[int]:
        """The features whose values leave the least variance, corrected for how many they have."""
        values, scaled, count = self.table[:, rows], self.scaled[rows], len(rows)
        # With its place in its low bits, since sorting is several times faster than argsort.
        ordered = np.sort(values << _PLACE_BITS | np.arange(count), axis=1)
        order = ordered & (1 << _PLACE_BITS) - 1
        starts = np.diff(ordered >> _PLACE_BITS, prepend=UNKNOWN - 1) != 0
        group = np.cumsum(starts.ravel()) - 1
        centred = (scaled - scaled.mean())[order].ravel()
        between = np.bincount(group, centred) ** 2 / np.bincount(group)
        distinct = starts.sum(axis=1)
        explained = np.add.reduceat(between, np.cumsum(distinct) - distinct)
        left = (
            (1 - explained / (scaled.var() * count)) * (count - 1) / np.maximum(count - distinct, 1)
        )
        usable = np.flatnonzero((distinct > 1) & (2 * distinct <= count) & (left < 0.8))
        # Among equals, a size beats the many pointers that come with it, and an argument a
        # position.
        ranked = sorted(
            usable, key=lambda i: (round(left[i] * 20), not is_argument(self.ids[i]), distinct[i])
        )
        return [int(index) for index in ranked[:_FEATURES_TRIED]]

    def _split_on(self, index: int, rows: Indices, depth: int) -> list[tuple[Rule, Indices]]:
        feature, values, scaled = self.ids[index], self.table[index, rows], self.scaled[rows]
        argument = is_argument(feature)
        step = _ARGUMENT_STEP if argument else _POSITION_STEP
        before = unusual(scaled, step)
        if before < 2 or not _recurs(values, argument):
            return []
        clusters = _cluster_values(values, scaled, step)
        if len(clusters) < 2:
            return []
        leaves = [
            ((Condition(feature, members), *rule), leaf)
            for members in clusters
            for rule, leaf in self.split(rows[np.isin(values, members)], depth - 1)
        ]
        # A value's first launch is fitted; only the others are predicted.
        predicted = len(rows) - len(np.unique(values))
        placed = np.array([len(leaf) for _, leaf in leaves])
        evidence = predicted * -(placed / len(rows) * np.log2(placed / len(rows))).sum()
        rivals = sum(is_argument(other) == argument for other in self.ids)
        needed = _ARGUMENT_EVIDENCE_BITS if argument else _POSITION_EVIDENCE_BITS
        # The first measure forgives a few outliers, the second a spread that is small beside the
        # gaps.
        after = (
            sum(unusual(self.scaled[leaf], step) for _, leaf in leaves) + len(rows) - placed.sum()
        )
        variance = sum(self.scaled[leaf].var() * len(leaf) for _, leaf in leaves) / predicted
        explains = (
            after <= _MOST_UNUSUAL_LEFT * before or variance <= _MOST_VARIANCE_LEFT * scaled.var()
        )
        return leaves if explains and evidence >= needed + math.log2(rivals) else []


def _recurs(values: Values, argument: bool) -> bool:
    """Whether later launches reuse earlier values, which a step number or a seed never does."""
    earlier, later = np.array_split(values, 2)
    distinct = np.unique(values)
    if not argument:
        return 3 * len(distinct) <= len(values)
    # A program may also go through a few sizes one after another.
    counts_up = len(distinct) > 2 and bool((np.diff(distinct) == 1).all())
    in_phases = len(distinct) <= _MOST_VALUES_IN_PHASES and 4 * len(distinct) <= len(values)
    return bool(np.isin(later, earlier).mean() >= 0.7) or (in_phases and not counts_up)


def _cluster_values(values: Values, scaled: Times, step: float) -> list[tuple[int, ...]]:
    """Values, grouped so that those in one group have about the same duration."""
    order = np.lexsort((scaled, values))
    distinct, first, counts = np.unique(values[order], return_index=True, return_counts=True)
    entries = zip(
        scaled[order][first + (counts - 1) // 2].tolist(),
        distinct.tolist(),
        counts.tolist(),
        strict=True,
    )
    medians = sorted(entry for entry in entries if entry[1] != UNKNOWN)
    clusters: list[list[tuple[float, int, int]]] = []
    for entry in medians:
        if clusters and entry[0] - clusters[-1][0][0] <= step:
            clusters[-1].append(entry)
        else:
            clusters.append([entry])
    # One odd launch is an accident until it happens again.
    repeated = (cluster for cluster in clusters if sum(count for _, _, count in cluster) > 1)
    return [tuple(sorted(value for _, value, _ in cluster)) for cluster in repeated]
