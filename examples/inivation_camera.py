"""An iniVation camera for a station: `source = "inivation_camera.py"`. It needs `pip install dv-processing`."""

import time

import dv_processing as dv


def events():
    camera = dv.io.camera.open()  # the first one found; give a serial number to choose
    while camera.isRunning():
        batch = camera.getNextEventBatch()
        if batch is None:
            time.sleep(0.001)
        else:
            yield batch.numpy()
    raise OSError("it has been disconnected")  # the station tries again; returning would end the run
