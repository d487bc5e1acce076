"""The voxel grid against tonic's, on one core: `python tests/bench_voxel_grid.py RECORDING...`

It lies here because tonic is GPL, and so a peer for tests only. Both sides start from tonic's own structured array,
and make 9 channels at the sensor's full size. Ours first checks the events, which tonic does not; the last column
leaves that out.
"""

import sys
from pathlib import Path

from tonic.functional import to_voxel_grid_numpy

from ecojet import read_events
from ecojet.cli.output import print_table
from ecojet.events.cells import Cells
from ecojet.events.columns import Reader
from ecojet.events.recording import likely_sensor
from ecojet_host.bench.timing import median_seconds, one_core
from event_helpers import structured


def measure(path):
    events = read_events(path)
    sensor, ours, theirs = events.sensor or likely_sensor(events.extent), structured(events), structured(events)
    rivals = {
        "ours": lambda: Cells.of(Reader().read(ours), sensor, binning=1).voxel_grid(9),
        "checked already": lambda: Cells.of(events, sensor, binning=1).voxel_grid(9),
        "tonic": lambda: to_voxel_grid_numpy(theirs, (*sensor, 2), 9),
    }
    with one_core():
        ours_s, checked_s, tonic_s = median_seconds(rivals).values()
    ratios = (f"{tonic_s / each:.1f}" for each in (ours_s, checked_s))
    return Path(path).name, sensor, len(events), round(1e6 * ours_s), round(1e6 * tonic_s), *ratios


if __name__ == "__main__":
    print_table(
        [("recording", "sensor", "events", "ours, us", "tonic, us", "ratio", "unchecked"), *map(measure, sys.argv[1:])],
        1,
    )
