"""A model's clocks, counted at the ports of the simulated gateware."""

import numpy as np

from ecojet.model.jet_model import JetModel
from ecojet.overlay.design import Design, divided_up
from ecojet.overlay.packing import header
from ecojet.overlay.program import Program
from ecojet.overlay.protocol import REGISTERS, Packet, Status
from ecojet.overlay.tables import BEAT_BYTES
from ecojet_overlays.sim.machine import Machine
from ecojet_overlays.timing import SETTLING_FRAMES, TIMED_FRAMES, Timing


def simulate_timing(model: JetModel, design: Design) -> Timing:
    """No stage's pace depends on the pixels, so the frames are black."""
    program, machine = Program(model, design), Machine(design, timed=True)
    machine.start(program.packet.view(np.uint8), None)
    machine.finish(len(program.packet))
    while machine.read(REGISTERS["status"].offset) & Status.BUSY:
        pass
    swap = machine.streams.clock - int(machine.beat_clocks[0])

    def result_clocks(count: int) -> list[int]:
        packet = machine.allocate(BEAT_BYTES + count * program.frame_bytes)
        program.write_frames(packet, header(Packet.FRAMES, count, 0), [])
        machine.start(packet, machine.allocate(count * program.result_bytes))
        machine.finish(count * program.most_clocks)
        return machine.word_clocks.reshape(count, -1)[:, -1].tolist()

    results = result_clocks(SETTLING_FRAMES + TIMED_FRAMES)
    period = divided_up(results[-1] - results[-1 - TIMED_FRAMES], TIMED_FRAMES)
    return Timing(period, result_clocks(1)[0] - int(machine.beat_clocks[-1]), swap)
