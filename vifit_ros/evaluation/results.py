"""Write the results page: python -m vifit_ros.evaluation.results WALKS_TEST PAGE.md"""

from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from reckoning_common.cli import markdown_table, new_app, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from reckoning_common.report import png_bytes
from vifit_ros.core.config import Config
from vifit_ros.evaluation.fill import streaming_method
from vifit_ros.evaluation.plots import overlap_plot, saving_plot
from vifit_ros.evaluation.report import (
    KEY,
    Comparison,
    figure_text,
    method_table,
    methods,
    scene_table,
)
from vifit_ros.evaluation.studies import (
    association_study,
    at_interval,
    on_request,
    share_sent_at,
    with_passers_by,
)
from vifit_ros.recordings.walks import Walks, load_walks

STRIDE = 29
STRIDES = (9, 14, 19, 29, 44, 59)
REQUEST_IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
PASSERS_BY = 3
CONFIG = Config(device="cpu")
INTRODUCTION = """# ViFiT results

**These figures are on semi-synthetic data. No real Vi-Fi file has been tried.** In `walks/test` the
phones' IMU and the walked paths are real (ADVIO outdoors, OxIOD in the room); the camera, bodies,
boxes, depth and FTM are simulated. The paper's figures come from other data, leave out boxes with
no overlap and use future samples, so they cannot be set beside these.

This command writes the page and its plots, on any CPU, in a few minutes:

```bash
python -m vifit_ros.evaluation.results $RECKONING_DATA/walks/test docs/vifit-results.md
```"""

app = new_app(__doc__)


def _image(figure: Figure, page: Path, name: str, text: str) -> str:
    path = page.parent / "images" / f"vifit-{name}.png"
    with atomic_output(path, overwrite=True) as draft:
        draft.write_bytes(png_bytes(figure))
    return f"![{text}](images/{path.name})"


def _comparison(all_walks: list[Walks], page: Path) -> list[str]:
    comparison = Comparison(CONFIG, STRIDE, smooth=True)
    for walks in all_walks:
        comparison.add(walks.recording())
    result = comparison.result()
    return [
        "## Against the baselines",
        f"Every {STRIDE}th frame of {len(all_walks)} recordings at 10 fps is shown. The "
        f"{result['scored_frames']} hidden boxes of people who were in the last shown frame are "
        "scored, and zeros count. Figures are means over scenes. The last two methods also use "
        "the next shown frame. [The method](vifit-method.md#baselines) describes the baselines.",
        markdown_table(*method_table(result)),
        KEY,
        "Mean IoU in each scene:",
        markdown_table(*scene_table(result)),
        _image(overlap_plot(comparison.records()), page, "overlap", "IoU over time and thresholds"),
    ]


def _ablations(all_walks: list[Walks]) -> list[str]:
    def hiding(**unknown: None) -> list[Walks]:
        return [replace(w, camera=w.camera._replace(**unknown)) for w in all_walks]  # type: ignore[arg-type]

    no_pose = hiding(height_m=None, pitch_rad=None)
    cases: dict[str, tuple[list[Walks], dict[str, bool]]] = {
        "Nothing": (all_walks, {}),
        "Camera height and pitch": (no_pose, {}),
        "Height, pitch and depth": (no_pose, {"use_depth": False}),
        "Height, pitch, depth and camera matrix": (
            hiding(height_m=None, pitch_rad=None, intrinsics=None),
            {"use_depth": False},
        ),
        "Magnetometer": (all_walks, {"use_compass": False}),
        "FTM": (all_walks, {"use_ftm": False}),
        "IMU and magnetometer": (all_walks, {"use_imu": False}),
        "All phone data": (all_walks, {"use_imu": False, "use_ftm": False}),
    }
    rows = []
    for name, (given, settings) in cases.items():
        figures = at_interval(given, streaming_method(CONFIG.changed(**settings)), STRIDE)
        rows.append(
            [
                name,
                figure_text(figures["iou"]),
                figure_text(figures["ap50"]),
                f"{figures['inside_95']:.1%}",
            ]
        )
    return [
        "## With less to go on",
        "The one shipped model, not retrained. Each recording starts with nothing learned.",
        markdown_table(["Withheld", "IoU", "AP@.5", "Centres in the 95 % region"], rows),
    ]


def _intervals(all_walks: list[Walks], page: Path) -> list[str]:
    curves = {
        name: [at_interval(all_walks, method, stride) for stride in STRIDES]
        for name, method in methods(CONFIG, smooth=False).items()
    }
    windows = markdown_table(
        ["Window, frames", *(str(stride + 1) for stride in STRIDES)],
        (
            [name, *(figure_text(point["iou"]) for point in points)]
            for name, points in curves.items()
        ),
    )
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
        "## Window length",
        "Mean IoU when the window, from one shown frame to the next with both counted, changes.",
        windows,
        "## Frames on request",
        "A frame is sent only when asked for, and only after the wait that the live node has too. "
        "Part of the saving comes from the spells in which no phone is heard.",
        markdown_table(["`request_iou`", "Frames sent", "IoU", "IoU of everyone in view"], rows),
        "The share of frames that gives a mean IoU of 0.6, interpolated along each curve:",
        markdown_table(["People scored", "Fixed interval", "On request", "Fewer by"], savings),
        _image(figure, page, "frames-sent", "IoU against the share of frames sent"),
    ]


def _association(all_walks: list[Walks]) -> list[str]:
    crowded = with_passers_by(all_walks, PASSERS_BY, seed=0)
    no_pose = [replace(w, camera=w.camera._replace(height_m=None, pitch_rad=None)) for w in crowded]
    cases = {
        "Ids hidden": association_study(crowded, CONFIG, False),
        "Also occlusion, with new ids after it": association_study(crowded, CONFIG, True),
        "Ids, height, pitch and depth hidden": association_study(
            no_pose, CONFIG.changed(use_depth=False), False
        ),
    }
    rows = (
        [
            name,
            f"{c['bound']} of {c['phones']} ({c['bound'] / c['phones']:.1%})",
            f"{c['wrong']} of {c['bindings']} ({c['wrong'] / c['bindings']:.1%})",
            f"{c['wrong_boxes'] / c['boxes']:.1%}",
            f"{c['wait_s']:.1f}",
        ]
        for name, c in cases.items()
    )
    return [
        "## Matching tracks to phones",
        f"Every frame is shown. Each recording gains {PASSERS_BY} passers-by, taken from other "
        "recordings of its scene and timed to appear within 3 s of someone with a phone. A binding "
        "is any pair of track id and phone that was ever published, however briefly.",
        markdown_table(
            [
                "Case",
                "Phones bound after 10 s in view",
                "Wrong bindings",
                "Bound boxes that are wrong",
                "Median wait, s",
            ],
            rows,
        ),
    ]


@app.command()
def write_page(folder: Path, page: Path) -> None:
    """Score the shipped model on FOLDER's <scene>/<nn>.npz files and write PAGE."""
    all_walks = [load_walks(path) for path in sorted(folder.glob("*/*.npz"))]
    if not all_walks:
        raise ReckoningError(f"{folder} holds no <scene>/<nn>.npz files")
    if page.exists() and not page.read_bytes().startswith(b"# ViFiT results"):
        raise ReckoningError(f"{page} exists and is not a results page")
    parts = [INTRODUCTION, *_comparison(all_walks, page), *_ablations(all_walks)]
    parts += [*_intervals(all_walks, page), *_association(all_walks)]
    with atomic_output(page, overwrite=True) as draft:
        draft.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_app(app)
