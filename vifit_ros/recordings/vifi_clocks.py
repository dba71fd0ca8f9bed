"""The seconds to add to each phone's stamps in a raw Vi-Fi sequence: given, or else estimated."""

import re
from pathlib import Path

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import text_lines
from vifit_ros.recordings.vifi_sync import read_json
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject

USERS_FILE, AUTHORS_FILE = "clock_offsets.json", "time_offsets.txt"
# By day and subject. The authors' create_affinity_gnd.py has them, in place of a file.
PUBLISHED_OFFSETS_S = {
    "20201228": {1: 2.219273, 2: 2.764273, 3: 2.962273, 4: 3.461273, 5: 2.948273}
}
CANDIDATE_OFFSETS_S = np.arange(-200, 201) * 0.05  # Three times the published ones, either way.
FEWEST_RANGES = 20  # To fit a line to.
BLOCK_S, FEWEST_BLOCKS = 5.0, 6  # A range's error lasts for seconds, so a block is one trial.
CLEAR_T_STATISTIC, AGREEMENT_S = 3.0, 0.5

_SUBJECT = re.compile(r"subject[ _]?(\d+)", re.IGNORECASE)
# '2,219' is left out: it could be a decimal comma or a group of digits.
_MILLISECONDS = re.compile(
    r"""["'\s:=,;|]+(?![-+]?\d{1,3},\d{3}\b)([-+]?\d+([.,]\d+)?)\s*(ms)?["'\s,;|]*""", re.IGNORECASE
)


def phone_named(text: str) -> str | None:
    """Return the phone of the Subject<k> in a tag, a line or a file's name."""
    number = _SUBJECT.search(text)
    return f"{PHONE_PREFIX}{int(number[1])}" if number else None


def given_offsets_s(folder: Path) -> dict[str, float]:
    """Return the offsets that are known. The user's file wins over the authors'."""
    published = PUBLISHED_OFFSETS_S.get(folder.name[:8], {})
    offsets_s = {f"{PHONE_PREFIX}{k}": offset_s for k, offset_s in published.items()}
    for name, read in ((AUTHORS_FILE, _authors_offsets_s), (USERS_FILE, _users_offsets_s)):
        if (folder / name).exists():
            offsets_s |= read(folder / name)
    return offsets_s


def _authors_offsets_s(path: Path) -> dict[str, float]:
    offsets_s: dict[str, float] = {}
    expected = "milliseconds by subject, as in 'Subject1: 2219.273'"
    lines = list(text_lines(path))
    for number, line in lines:
        subject = _SUBJECT.search(line)
        if subject is None or line.lstrip().startswith("#"):
            continue
        value = _MILLISECONDS.fullmatch(line, subject.end())
        if value is None:
            raise ReckoningError(f"{path}, line {number}: {line[:60]!r} does not give {expected}")
        offset_s = float(value[1].replace(",", ".")) / 1000
        if offsets_s.setdefault(f"{PHONE_PREFIX}{int(subject[1])}", offset_s) != offset_s:
            raise ReckoningError(f"{path}, line {number}: {subject[0]} has another offset above")
    if lines and not offsets_s:
        raise ReckoningError(f"{path} must be UTF-8 text that gives {expected}")
    return offsets_s


def _users_offsets_s(path: Path) -> dict[str, float]:
    try:
        given = read_json(path).items()
        offsets_s = {phone_named(subject) or "": float(offset_s) for subject, offset_s in given}
        if "" not in offsets_s and np.isfinite([*offsets_s.values()]).all():
            return offsets_s
    except (AttributeError, TypeError, ValueError):
        pass
    raise ReckoningError(f'{path} must give seconds by subject, as in {{"Subject43": 2.2}}')


def estimated_offset_s(frame_t: np.ndarray, subject: Subject) -> float | None:
    """Return the shift at which a phone's ranges best follow its box, or None unless it is clear.

    A box's height falls as one over the distance, and fitting a line leaves out the person's
    height and the range's bias. Hidden legs and reflections also make some shift fit best. So each
    half of the walk must find the shift by itself, and it must beat no shift in a paired t-test.
    """
    height_px, ranged = subject.boxes[:, 4], np.isfinite(subject.ftm[:, 0])
    distance = 1 / np.where(height_px > 0, height_px, np.nan)
    t, ranges = subject.ftm_t[ranged], subject.ftm[ranged, 0]

    def seen(offset_s: float) -> np.ndarray:
        return np.interp(t + offset_s, frame_t, distance, left=np.nan, right=np.nan)

    def best_offset_s(part: np.ndarray | slice) -> float:
        fits = [_correlation(seen(shift)[part], ranges[part]) for shift in CANDIDATE_OFFSETS_S]
        return float(CANDIDATE_OFFSETS_S[np.argmax(fits)]) if max(fits) > 0 else np.nan

    offset_s = best_offset_s(slice(None))
    both = np.flatnonzero(np.isfinite(seen(0.0) + seen(offset_s)))
    starts, blocks = np.unique(t[both] // BLOCK_S, return_inverse=True)
    if len(starts) < FEWEST_BLOCKS or not all(
        abs(best_offset_s(half) - offset_s) <= AGREEMENT_S for half in np.array_split(both, 2)
    ):
        return None
    before, after = (_misses(seen(shift)[both], ranges[both]) for shift in (0.0, offset_s))
    gains = np.bincount(blocks, before - after)
    clear = gains.mean() > CLEAR_T_STATISTIC * gains.std(ddof=1) / np.sqrt(len(gains))
    return offset_s if clear else None


def _correlation(distance: np.ndarray, ranges: np.ndarray) -> float:
    pairs = np.stack([distance, ranges])[:, np.isfinite(distance)]
    if pairs.shape[1] < FEWEST_RANGES or not np.ptp(pairs, axis=1).all():
        return 0.0
    return float(np.corrcoef(pairs)[0, 1])


def _misses(distance: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    line = np.column_stack([distance, np.ones(len(distance))])
    return np.abs(ranges - line @ np.linalg.lstsq(line, ranges, rcond=None)[0])
