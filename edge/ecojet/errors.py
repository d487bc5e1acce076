"""Expected failures. The command line turns each into one message; bugs keep their traceback."""


class EcojetError(Exception):
    """Something that the user can put right."""


class FrameError(EcojetError, ValueError):
    """A photo or array that cannot be classified."""


class DatasetError(EcojetError, ValueError):
    """Photos or settings that cannot be trained or evaluated on."""


class ModelError(EcojetError, ValueError):
    """A model that is damaged, too new or could overflow."""


class StationError(EcojetError):
    """A station file, camera, controller or records file that cannot be used."""


class BackendError(EcojetError):
    """A back end that cannot run this model here."""
