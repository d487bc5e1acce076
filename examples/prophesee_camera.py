"""A Prophesee camera for a station: `source = "prophesee_camera.py"`. It needs the Metavision SDK or OpenEB."""

from metavision_core.event_io import EventsIterator


def events():
    yield from EventsIterator(input_path="", delta_t=2000)  # the first one found, every 2 ms
    raise OSError("it has been disconnected")  # the station tries again; returning would end the run
