"""MNIST and CIFAR-10 on overlays of their own, to set beside BNN-PYNQ's on the same chip."""

from dataclasses import asdict
from typing import Any

from ecojet.backends.native import NativeBackend
from ecojet.errors import BackendError
from ecojet.overlay.design import STOCK_MHZ, Design
from ecojet.overlay.driver import Accelerator, OverlayBackend
from ecojet_host.bench.photo_sets import judged
from ecojet_host.bench.sets import PublicSet
from ecojet_host.drifts import UNCHANGED
from ecojet_host.training.settings import Settings
from ecojet_host.training.trainer import train
from ecojet_overlays.sim.machine import Machine
from ecojet_overlays.sim.stopwatch import simulate_timing
from ecojet_overlays.synthesis import synthesise

SETTINGS = {
    # A frame has 416 clocks. The trees take one each, and the network one for two taps and one for a unit.
    "MNIST": Settings(jets=4, taps=496, trees=300, units=80),
    "CIFAR-10": Settings(),
}


def overlay_figures(public: PublicSet) -> dict[str, Any]:
    model = train(public.train.source(), *public.train.numbered(), SETTINGS[public.name])
    design, frames = Design.sized_for(model), public.test.frames
    if OverlayBackend(Accelerator(Machine(design)), model).run_many(frames) != NativeBackend(model).run_many(frames):
        raise BackendError("the simulated overlay's scores are not the kernel's")
    timing = simulate_timing(model, design)
    return {
        "accuracy": judged(model, public.test, UNCHANGED)["as stored"]["accuracy"],
        "held_out": model.training["held_out"]["accuracy"],
        "frames_a_second": STOCK_MHZ * 10**6 // timing.clocks_per_frame,
        **asdict(timing),
        **asdict(synthesise(design)),
    }
