"""Write the results page: python -m studies.vifit.results DATA MODELS PAGE.md"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reckoning_common.cli import markdown_table, new_app, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.report import png_bytes
from studies.vifit.cases import STRIDE, Clip, read_folder, score_clips, walk_cases, with_gap
from studies.vifit.experiments import (
    association_study,
    at_interval,
    on_request,
    share_sent_at,
    with_passers_by,
)
from studies.vifit.shipped import ABLATIONS
from vifit_ros.core.architecture import open_model
from vifit_ros.core.config import Config
from vifit_ros.evaluation.baselines import BASELINES, INTERPOLATION
from vifit_ros.evaluation.fill import streaming_method
from vifit_ros.evaluation.plots import overlap_plot, saving_plot
from vifit_ros.evaluation.report import (
    KEY,
    Comparison,
    figure_text,
    method_table,
    methods,
)
from vifit_ros.recordings.walks import Walks
from vifit_ros.training.decoder import FilterAlone

STRIDES = (9, 14, 19, 29, 44, 59)
REQUEST_IOUS = (0.2, 0.4, 0.5, 0.6, 0.7)
PASSERS_BY = 3
CONFIG = Config(device="cpu")
INTRODUCTION = """# ViFiT results

Every figure is of the one shipped model. Nothing was fitted to these recordings, but they were
scored during development, so they are not blind. A method is shown one frame after each gap, and
scored on the hidden boxes of those who were in it. Zeros count, and figures are means over scenes.
The paper's come from other data, leave out zeros and use future samples, so they do not compare.

```bash
python -m studies.vifit.results $RECKONING_DATA MODELS docs/vifit-results.md
```

`MODELS` is the folder that [training](vifit-model.md#training) writes."""
SOURCES = """**Vi-Fi** is real (Liu et al., IPSN 2022, who labelled it), but only 68 s of two people
indoors, at 3 fps with a 3 Hz IMU, transcribed and rounded, and scored from every phase of the gap.
Furniture hides legs, the camera's mount is unknown, and its ranges are interpolated up to 1.1 s
ahead. **No phones** is PETS09-S2L1 and MOT17-02 as their authors labelled them. **Standing** has
real pocket IMUs and simulated boxes. The rest is `walks/test`, which is semi-synthetic: real IMUs
and paths (ADVIO, OxIOD), with a simulated camera, bodies and ranges. To it are added a detector's
real errors on PETS09; boxes cut by 40 % a fifth of the time; or a base that drives at up to
0.4 m/s, whose odometry in the last row errs by 2 % and 0.1° a second. No case has depth."""

app = new_app(__doc__)


def _image(figure: Figure, page: Path, name: str, text: str) -> str:
    path = page.parent / "images" / f"vifit-{name}.png"
    with atomic_output(path, overwrite=True) as draft:
        draft.write_bytes(png_bytes(figure))
    return f"![{text}](images/{path.name})"


def _cases(data: Path, all_walks: list[Walks]) -> dict[str, list[Clip]]:
    people = data / "people"
    vifi = read_folder(people / "vifi_indoor")
    spoiled = walk_cases(all_walks, np.load(people / "detector_errors.npy"))
    return {
        "Vi-Fi, 1 s": with_gap(vifi, 1, phases=3),
        "Vi-Fi, 3 s": with_gap(vifi, 3, phases=9),
        "No phones, 1 s": with_gap(read_folder(people / "tracks"), 1),
        "Standing, 2.9 s": with_gap(read_folder(people / "standing"), 2.9),
    } | {f"{name.capitalize()}, 2.9 s": clips for name, clips in spoiled.items()}


def _real_cameras(cases: dict[str, list[Clip]]) -> list[str]:
    others = (BASELINES["Broadcast"], BASELINES["Constant velocity"])
    delayed = (streaming_method(CONFIG, smooth=True), INTERPOLATION)
    rows = []
    for name, clips in cases.items():
        ours = score_clips(clips, streaming_method(CONFIG))
        overlaps = [score_clips(clips, method)["iou"] for method in (*others, *delayed)]
        honesty = (
            f"{ours['expected_iou']:.2f}",
            f"{ours['inside_95']:.0%}",
            f"{ours['too_wide']:.1%}",
        )
        rows.append([name, *map(figure_text, (ours["iou"], *overlaps)), *honesty])
    header = ["Case, gap", "ViFiT", "Hold", "Constant velocity", "Smoothed", "Interpolation"]
    return [
        "## What real cameras bring",
        "Mean IoU. Smoothing and interpolation also use the next shown frame. The last three "
        "columns are of ViFiT: the IoU that it expects, the centres inside its 95 % region, and "
        "the boxes over twice their true width.",
        markdown_table([*header, "Expected", "Inside", "Too wide"], rows),
        SOURCES,
    ]


def _parts(cases: dict[str, list[Clip]], models: Path) -> list[str]:
    shipped = open_model("", "cpu")
    without = {
        "Nothing": streaming_method(CONFIG),
        "The decoder: the filter's own box": streaming_method(
            CONFIG, model=FilterAlone.of(shipped)
        ),
        **{
            name: streaming_method(CONFIG.changed(model=str(models / f"{switch}.safetensors")))
            for switch, name in ABLATIONS.items()
        },
        "The IMU encoder and its gait": streaming_method(CONFIG.changed(use_imu=False)),
        "FTM ranges": streaming_method(CONFIG.changed(use_ftm=False)),
    }
    shown = [name for name in cases if name.startswith(("Vi-Fi", "No", "Clean", "Detector"))]
    scores = [[score_clips(cases[c], method)["iou"] for c in shown] for method in without.values()]
    gain = scores[0][-1] - scores[1][-1]
    rows = ([name, *map(figure_text, row)] for name, row in zip(without, scores, strict=True))
    return [
        "## What each part adds",
        "Mean IoU. For the third to fifth rows the decoder was trained again without that input, "
        "once; differences up to 0.01 are within chance. With real detector errors the decoder "
        f"adds {gain:.3f}{', not the 0.02 that would count' * (gain < 0.02)}.",
        markdown_table(["Removed", *shown], rows),
    ]


def _comparison(all_walks: list[Walks], page: Path) -> list[str]:
    comparison = Comparison(CONFIG, STRIDE, smooth=True)
    for walks in all_walks:
        comparison.add(walks.recording())
    result = comparison.result()
    return [
        "## The paper's protocol",
        f"`walks/test` with depth, one frame in {STRIDE} at 10 fps: {result['scored_frames']} "
        "boxes. [The method](vifit-method.md#baselines) describes the baselines.",
        markdown_table(*method_table(result)),
        KEY,
        _image(overlap_plot(comparison.records()), page, "overlap", "IoU over time and thresholds"),
    ]


def _withheld(all_walks: list[Walks]) -> list[str]:
    def hiding(**unknown: None) -> list[Walks]:
        return [replace(w, camera=w.camera._replace(**unknown)) for w in all_walks]  # type: ignore[arg-type]

    flat = streaming_method(CONFIG.changed(use_depth=False))
    cases = (
        (hiding(height_m=None, pitch_rad=None), flat),
        (hiding(height_m=None, pitch_rad=None, intrinsics=None), flat),
        (all_walks, streaming_method(CONFIG.changed(use_compass=False))),
    )
    mount, lens, compass = (figure_text(at_interval(*case, STRIDE)["iou"]) for case in cases)
    return [
        f"Without depth or the camera's height and pitch, ViFiT's IoU is {mount}; without the "
        f"camera matrix either, {lens}; without magnetometers, {compass}."
    ]


def _intervals(all_walks: list[Walks], page: Path) -> list[str]:
    curves = {
        name: [at_interval(all_walks, method, stride) for stride in STRIDES]
        for name, method in methods(CONFIG, smooth=False).items()
        if name in ("ViFiT", "Constant velocity", "LSTM encoder-decoder")
    }
    asked = [on_request(all_walks, CONFIG.changed(request_iou=bar)) for bar in REQUEST_IOUS]
    savings = []
    for key, rule in (("iou", "in the last frame sent"), ("all_iou", "in view, seen yet or not")):
        fixed, requested = (share_sent_at(points, key, 0.6) for points in (curves["ViFiT"], asked))
        savings.append([rule, f"{fixed:.2%}", f"{requested:.2%}", f"{1 - requested / fixed:.0%}"])
    rows = (
        [
            f"{bar:g}",
            f"{point['sent']:.2%}",
            figure_text(point["iou"]),
            figure_text(point["all_iou"]),
        ]
        for bar, point in zip(REQUEST_IOUS, asked, strict=True)
    )
    figure = saving_plot({"ViFiT, on request": asked, **curves})
    return [
        "## Frames on request",
        "A frame is sent only when asked for, and only after the wait that the live node has too. "
        "Part of the saving comes from the spells in which no phone is heard.",
        markdown_table(["`request_iou`", "Frames sent", "IoU", "IoU of everyone in view"], rows),
        "The share of frames that gives a mean IoU of 0.6, interpolated along each curve:",
        markdown_table(["People scored", "Fixed interval", "On request", "Fewer by"], savings),
        _image(figure, page, "frames-sent", "IoU against the share of frames sent"),
    ]


def _association(cases: dict[str, list[Clip]]) -> list[str]:
    clean, noisy = ([clip.shown for clip in cases[f"{x}, 2.9 s"]] for x in ("Clean", "Detector"))
    studies = {
        "Clean boxes": (clean, CONFIG, False),
        "A real detector's errors": (noisy, CONFIG, False),
        "The same, with passers-by": (with_passers_by(noisy, PASSERS_BY, 0), CONFIG, False),
        "The same, with occlusion": (with_passers_by(noisy, PASSERS_BY, 0), CONFIG, True),
        "Errors, and no ranges": (noisy, CONFIG.changed(use_ftm=False), False),
    }
    rows = []
    for name, study in studies.items():
        c = association_study(*study)
        shares = (c["right_boxes"] / c["owned_boxes"], c["wrong_boxes"] / c["boxes"])
        rows.append([name, *(f"{share:.1%}" for share in shares), f"{c['wait_s']:.1f}"])
    return [
        "## Matching tracks to phones",
        f"`walks/test` with every frame, no depth, and a tracker's ids. The {PASSERS_BY} "
        "passers-by come from other recordings, and appear within 3 s of an owner. Occlusion "
        "changes ids.",
        markdown_table(["Case", "Owners' boxes bound", "Bound wrongly", "Median wait, s"], rows),
    ]


@app.command()
def write_page(data: Path, models: Path, page: Path) -> None:
    """Score the shipped model, and the ablations in MODELS, on DATA's test sets; write PAGE."""
    all_walks = read_folder(data / "walks" / "test")
    if not all_walks:
        raise ReckoningError(f"{data} holds no walks/test/<scene>/<nn>.npz files")
    if page.exists() and not page.read_bytes().startswith(b"# ViFiT results"):
        raise ReckoningError(f"{page} exists and is not a results page")
    cases = _cases(data, all_walks)
    parts = [INTRODUCTION, *_real_cameras(cases), *_parts(cases, models)]
    parts += [*_association(cases), *_comparison(all_walks, page), *_withheld(all_walks)]
    parts += _intervals(all_walks, page)
    with atomic_output(page, overwrite=True) as draft:
        draft.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_app(app)
