"""The definitions in plain Python, sharing nothing with the package."""

import math
import re
from collections import Counter, defaultdict


def ranking_metric(label, items, grades):
    """`items` is a list with None for a gap; `grades` maps relevant items to their relevance."""
    name, _, cutoff = label.partition("@")
    k = int(cutoff) if cutoff else max(len(items), len(grades))
    hits = [
        (place, item)
        for place, item in enumerate(items[:k], start=1)
        if item in grades and items.index(item) == place - 1
    ]
    precisions = sum(nth / place for nth, (place, _) in enumerate(hits, start=1))
    precision, recall = len(hits) / k, len(hits) / len(grades)

    def ndcg(gain):
        best = sorted(grades.values(), reverse=True)[:k]
        ideal = sum(gain(grade) / math.log2(place + 1) for place, grade in enumerate(best, start=1))
        return sum(gain(grades[item]) / math.log2(place + 1) for place, item in hits) / ideal

    return {
        "hr": float(bool(hits)),
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if hits else 0.0,
        "map": precisions / min(k, len(grades)),
        "map_trec": precisions / len(grades),
        "mrr": 1 / hits[0][0] if hits else 0.0,
        "ndcg": ndcg(lambda grade: 1),
        "ndcg_graded": ndcg(lambda grade: grade),
        "ndcg_exp": ndcg(lambda grade: 2**grade - 1),
    }[name]


def id_order(item):
    text = str(item)
    return (0, int(text), text) if re.fullmatch(r"-?[0-9]+", text) else (1, 0, text)


def by_score(entries):
    def order(entry):
        item, score = entry
        is_bad = score is None or math.isnan(score)
        return is_bad, 0 if is_bad else -score, id_order(item)

    return [item for item, _ in sorted(entries, key=order)]


def replay_popular(log, day, train_days, label, exclude_seen=False):
    """Each active user's value on a day of the month, for rows of (user, item, time)."""
    train = [(user, item) for user, item, time in log if day - train_days <= time.day < day]
    ranked = by_score(Counter(item for _, item in train).items())
    truth = defaultdict(dict)
    for user, item, time in log:
        if time.day == day and not (exclude_seen and (user, item) in train):
            truth[user][item] = 1
    return {
        user: ranking_metric(
            label, [item for item in ranked if not (exclude_seen and (user, item) in train)], grades
        )
        for user, grades in truth.items()
    }


def clustered(rows):
    """The mean of (cluster, value) rows, its cluster-robust standard error, and the clusters."""
    mean = sum(value for _, value in rows) / len(rows)
    residuals = Counter()
    for cluster, value in rows:
        residuals[cluster] += value - mean
    g = len(residuals)
    return mean, math.sqrt(g / (g - 1) * sum(r * r for r in residuals.values())) / len(rows), g
