"""Each shipped network on the CPU and on a GPU, and what `auto` chooses. Needs no ROS.

Run it as `python benchmarks/devices.py`. Times are those that a caller waits, not CPU time.
"""

from collections.abc import Iterator
from time import perf_counter

from formerreckoning_ros.core.config import shipped_model
from formerreckoning_ros.core.network.architecture import MATCHED_FILTER, Architecture
from formerreckoning_ros.core.network.transformer import FormerReckoning
from reckoning_common.cli import markdown_table
from reckoning_common.gpu_trial import call_s, trial_inputs
from reckoning_common.inference import Runner, cuda_present, open_runner
from reckoning_common.settings import Device
from vifit_ros.core.architecture import open_model

CALLS, SHOWN_ROWS = 50, (1, 5, 33, 257)


def runners(device: Device) -> dict[str, Runner]:
    car = shipped_model("car")
    network = FormerReckoning(Architecture.build(car.card.architecture))
    vifit = open_model("", device)._asdict()
    return {
        "FormerReckoning, one step": open_runner(car, device, lambda: network),
        "its matched filter": open_runner(
            car.part(MATCHED_FILTER), device, lambda: network.get_submodule(MATCHED_FILTER)
        ),
    } | {f"ViFiT, {name}": each for name, each in vifit.items() if isinstance(each, Runner)}


def rows(opened: dict[Device, dict[str, Runner]]) -> Iterator[list[str]]:
    for name, auto in opened["auto"].items():
        for inputs in trial_inputs(auto.shapes, auto.batched):
            if (count := len(inputs[0])) in SHOWN_ROWS:
                cells = [
                    runner.fault or f"{1e3 * call_s(runner, inputs, CALLS):.3f}"
                    for runner in (opened[device][name] for device in ("cpu", "cuda"))
                ]
                on_gpu = auto.least_gpu_rows and count >= auto.least_gpu_rows
                yield [name, str(count), *cells, "GPU" if on_gpu else "CPU"]


def main() -> None:
    if not cuda_present():
        raise SystemExit("error: torch with a usable CUDA GPU was not found")
    opened: dict[Device, dict[str, Runner]] = {}
    devices: tuple[Device, ...] = ("cpu", "auto", "cuda")
    for device in devices:
        began = perf_counter()
        opened[device] = runners(device)
        print(f"opening them all with {device}: {perf_counter() - began:.1f} s")
    print(markdown_table(["Network", "Batch", "CPU, ms", "GPU, ms", "`auto`"], rows(opened)))


if __name__ == "__main__":
    main()
