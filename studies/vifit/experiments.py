"""Experiments beyond the plain comparison: matching phones to tracks, and saving frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vifit_ros.core.boxes import iou
from vifit_ros.core.config import Config
from vifit_ros.evaluation.fill import fill, fill_on_request
from vifit_ros.evaluation.metrics import Method, Tables, always, mean, overall, score
from vifit_ros.recordings.variations import hide_ids
from vifit_ros.recordings.walks import Subject, Walks

VIEW_S = 10.0
Run = tuple[Walks, Tables, np.ndarray]  # A recording, its boxes, and which frames were shown.


def with_passers_by(all_walks: Sequence[Walks], count: int, seed: int) -> list[Walks]:
    """Add people from other recordings of the same scene, without phones, beside those with."""
    rng, crowded = np.random.default_rng(seed), []
    for walks in all_walks:
        donors = [
            subject.boxes
            for other in all_walks
            if other is not walks
            and other.scene == walks.scene
            and len(other.frame_t) == len(walks.frame_t)
            for subject in other.subjects.values()
        ]
        subjects, hosts = dict(walks.subjects), list(walks.subjects.values())
        for number in range(count if donors else 0):
            boxes = donors[rng.integers(len(donors))]
            own, host = (
                np.isfinite(b[:, 0]).argmax() for b in (boxes, hosts[number % len(hosts)].boxes)
            )
            subjects[f"passer_by_{number}"] = Subject(
                np.roll(boxes, host - own + rng.integers(-30, 30), 0)
            )
        crowded.append(replace(walks, subjects=subjects))
    return crowded


def association_study(
    all_walks: Sequence[Walks], config: Config, occlude: bool
) -> dict[str, float]:
    """Hide the ids and show every frame. Count the phones bound after 10 s, and wrong bindings."""
    counts: Counter[str] = Counter()
    waits_s = []
    for seed, walks in enumerate(all_walks):
        first_t: dict[str, float] = {}
        judged, found, bindings = set(), set(), {}
        for frame in fill(hide_ids(walks.recording(), seed, occlude), config):
            for track in (track for track in frame.tracks if track.seen):
                assert isinstance(frame.source, list)
                person = frame.source[track.detection]
                viewed_s = frame.t - first_t.setdefault(person, frame.t)
                counts.update(owned_boxes=walks.subjects[person].has_phone)
                counts.update(right_boxes=track.phone == person)
                if track.phone:
                    bindings[track.id, track.phone] = track.phone != person
                    counts.update(boxes=1, wrong_boxes=track.phone != person)
                if track.phone == person and person not in found:
                    found.add(person)
                    waits_s.append(viewed_s)
                if viewed_s >= VIEW_S and walks.subjects[person].has_phone and person not in judged:
                    judged.add(person)
                    counts.update(phones=1, bound=track.phone == person)
        counts.update(bindings=len(bindings), wrong=sum(bindings.values()))
    names: tuple[str, ...] = ("phones", "bound", "bindings", "wrong", "boxes", "wrong_boxes")
    names += ("owned_boxes", "right_boxes")
    return {name: counts[name] for name in names} | {"wait_s": float(np.median(waits_s or np.nan))}


def at_interval(all_walks: Sequence[Walks], method: Method, stride: int) -> dict[str, float]:
    """Return the figures of a method that is shown one frame in `stride`."""
    return _figures(
        [(w, method(w, stride, always), np.arange(len(w.frame_t)) % stride == 0) for w in all_walks]
    )


def on_request(all_walks: Sequence[Walks], config: Config) -> dict[str, float]:
    """Return the figures when only requested frames are shown."""
    return _figures([(walks, *fill_on_request(walks, config)) for walks in all_walks])


def _figures(runs: list[Run]) -> dict[str, float]:
    """Add to the usual figures the share of frames sent, and the IoU of everyone in view."""
    sent: dict[str, list[np.ndarray]] = {}
    overlaps: dict[str, list[np.ndarray]] = {}
    for walks, tables, shown in runs:
        sent.setdefault(walks.scene, []).append(shown)
        overlaps.setdefault(walks.scene, []).extend(
            iou(subject.boxes, tables[name])[np.isfinite(subject.boxes[:, 0]) & ~shown]
            for name, subject in walks.subjects.items()
            if subject.has_phone
        )
    figures = overall((walks.scene, score(walks, tables, shown)) for walks, tables, shown in runs)
    for name, scenes in (("sent", sent), ("all_iou", overlaps)):
        figures[name] = mean(mean(np.concatenate(parts)) for parts in scenes.values())
    return figures


def share_sent_at(points: Sequence[dict[str, float]], key: str, target: float) -> float:
    """Return the share of frames at which a curve reaches an IoU; NaN if it does not cross it."""
    ordered = sorted(points, key=lambda point: point["sent"])
    overlaps = np.maximum.accumulate([point[key] for point in ordered])
    return float(np.interp(target, overlaps, [p["sent"] for p in ordered], np.nan, np.nan))
