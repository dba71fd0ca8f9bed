"""Both nodes on a simulated robot that meets a walker while its camera is out: scripts/demo."""

from pathlib import Path
from time import sleep
from typing import Annotated, Any

from crossing.picture import draw_plan, side_by_side
from crossing.robot import STEP_S, places
from crossing.scene import CAMERA, DROPOUT_S, Walker
from crossing.simple import SimpleDriver, both_nodes
from crossing.trial import FRAME_S, Outcome, cross
from sensor_msgs.msg import PointCloud2
from typer import Option

from formerreckoning_ros.msg import TrackArray
from reckoning_common.bags import stamp_seconds
from reckoning_common.cli import new_app, run_app
from reckoning_common.outputs import atomic_output
from reckoning_common.ros import qos
from reckoning_common.ros.replay import DISCOVERY_SETTLE_S
from vifit_ros.demo import frame_of
from vifit_ros.evaluation.animation import draw_over_truth, reduced, save_gif

app = new_app("Drive a simulated robot across a walker's path, on both live nodes.")


@app.command()
def demo(
    out: Annotated[Path, Option(help="Folder for the pictures.")] = Path("demo_output"),
    seed: Annotated[int, Option(min=0, help="Picks the walker.")] = 0,
    phone: Annotated[bool, Option(help="Whether the walker has a phone.")] = True,
) -> None:
    """Drive a simulated robot across a walker's path, and animate what the nodes publish."""
    print(f"A robot crosses a walker's path; its camera drops out for {DROPOUT_S:g} s")
    walker = Walker(seed, phone)
    with both_nodes() as robot:
        tracks = robot.probe.collect(TrackArray, "vifit/tracks", qos.OUTPUT)
        clouds = robot.probe.collect(PointCloud2, "vifit/people", qos.OUTPUT)
        sleep(DISCOVERY_SETTLE_S)
        start, start_s = robot.believed(), robot.t
        moments = list(cross(robot, SimpleDriver(robot), walker))
    footprints = {_step(cloud, start_s): start.local(places(cloud)) for cloud in clouds}
    frames = {_step(message, start_s): frame_of(message) for message in tracks}
    pictures, still = [], None
    for step in sorted(frames.keys() & footprints.keys() & set(range(1, len(moments)))):
        now = moments[step - 1]
        view = draw_over_truth(frames[step], CAMERA, walker.box(now.t, now.robot))
        picture = side_by_side(view, draw_plan(moments[:step], footprints[step], view.height))
        pictures.append(reduced(picture))
        still = picture if walker.in_dropout(now.t) else still
    assert still
    outcome = Outcome.of(moments)
    end = "arrived" if outcome.arrived else "had not arrived"
    print(
        f"it kept {outcome.gap_m:.2f} m from the walker, and {end} after {outcome.duration_s:.0f} s"
    )
    with atomic_output(out / "crossing.gif", overwrite=True) as draft:
        save_gif(pictures, FRAME_S, draft)
    with atomic_output(out / "crossing.png", overwrite=True) as draft:
        still.save(draft, "PNG")
    print(f"animation: {out / 'crossing.gif'}\nthe end of the dropout: {out / 'crossing.png'}")


def _step(message: Any, start_s: float) -> int:
    return round((stamp_seconds(message.header.stamp) - start_s) / STEP_S)


if __name__ == "__main__":
    run_app(app)
