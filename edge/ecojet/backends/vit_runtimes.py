"""The ViT's two runtimes. Each gives a score for each class, in 1/1024 of a logit."""

import logging
import random
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Protocol

import numpy as np

from ecojet.errors import BackendError
from ecojet.events.patches import PATCH_VALUES, PATCHES, Tokens
from ecojet.machine import MACHINE
from ecojet.model.vit_model import SCORES_A_LOGIT, VitModel
from ecojet.parallel import usable_cores

log = logging.getLogger(__name__)

MOST_THREADS = 4  # a small ViT's products are too short to share more widely
ON_ARMV7 = MACHINE == "armv7l"
PROBE_TOKENS, PROBE_TOLERANCE = 20, 0.75
"""The tolerance is in logits. Each CPU and version rounds in its own way, which moves them by a tenth or two."""
TRIAL = (
    "import sys; from ecojet.backends.vit_runtimes import *; TfliteRuntime(sys.stdin.buffer.read()).run(probe_tokens())"
)


class Runtime(Protocol):
    name: str

    def run(self, tokens: Tokens) -> list[int]: ...


class OnnxRuntime:
    name = "onnx"

    def __init__(self, graph: bytes) -> None:
        onnxruntime = import_module("onnxruntime")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = min(usable_cores(), MOST_THREADS), 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or it holds a core between windows
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run(self, tokens: Tokens) -> list[int]:
        return _scores(self._session.run(None, tokens._asdict())[0])


class TfliteRuntime:
    name = "tflite"

    def __init__(self, graph: bytes) -> None:
        library = import_module("tflite_runtime.interpreter" if ON_ARMV7 else "ai_edge_litert.interpreter")
        # XNNPACK rounds in its own way, and needs instructions that the Cortex-A9 lacks.
        plain = library.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        threads = min(usable_cores(), MOST_THREADS)
        self._interpreter = library.Interpreter(
            model_content=graph, num_threads=threads, experimental_op_resolver_type=plain
        )
        self._inputs = [each["index"] for each in self._interpreter.get_input_details()]
        (output,) = self._interpreter.get_output_details()
        self._output, (self._scale, self._zero) = output["index"], output["quantization"]
        self._lock = threading.Lock()

    def run(self, tokens: Tokens) -> list[int]:
        with self._lock:
            for index, shape in zip(self._inputs, (tokens.patches.shape, tokens.positions.shape), strict=True):
                self._interpreter.resize_tensor_input(index, shape)
            self._interpreter.allocate_tensors()
            for index, values in zip(self._inputs, tokens, strict=True):
                self._interpreter.set_tensor(index, values)
            self._interpreter.invoke()
            levels = self._interpreter.get_tensor(self._output)
        return _scores((levels.astype(np.float64) - self._zero) * self._scale)


def _scores(logits: np.ndarray) -> list[int]:
    if not np.isfinite(logits).all():
        raise BackendError("the graph gave a score that is not a number")
    return [round(logit * SCORES_A_LOGIT) for logit in logits.ravel().tolist()]


RUNTIMES: dict[str, Callable[[bytes], Runtime]] = {each.name: each for each in (OnnxRuntime, TfliteRuntime)}


def choose_runtime(model: VitModel, name: str) -> tuple[Runtime, str]:
    """The runtime, and why it is that one. One that was asked for by name never turns into another."""
    if name != "auto":
        if name not in RUNTIMES:
            raise BackendError(f"a ViT has no back end {name!r}; choose from auto, {', '.join(RUNTIMES)}")
        return _proven(model, name), "asked for by name"
    failures: list[str] = []
    for name in RUNTIMES:
        try:
            runtime = _proven(model, name)
        except BackendError as error:
            failures.append(str(error))
        else:
            reason = "; ".join(["the fastest that passed its self-test", *failures])
            log.info("using %s, %s", name, reason)
            return runtime, reason
    raise BackendError("; ".join(failures) + '; pip install ".[event-runtime]" in the ecojet folder')


def probe_tokens() -> Tokens:
    """Blocks of 4 x 4 pixels, at random."""
    levels = np.frombuffer(random.Random(0).randbytes(PROBE_TOKENS * PATCH_VALUES // 16), np.int8) // 4
    patches = levels.reshape(PROBE_TOKENS, 4, 4, -1).repeat(4, axis=1).repeat(4, axis=2).reshape(PROBE_TOKENS, -1)
    return Tokens(patches, np.arange(PROBE_TOKENS, dtype=np.int32) * (PATCHES // PROBE_TOKENS))


def _proven(model: VitModel, name: str) -> Runtime:
    graph = model.graphs[name]
    try:
        runtime = RUNTIMES[name](graph)
        # An instruction that the CPU lacks would kill this process, so another goes first.
        if ON_ARMV7 and subprocess.run([sys.executable, "-c", TRIAL], input=graph, capture_output=True).returncode:
            raise BackendError("it crashes on this CPU")
        scores = runtime.run(probe_tokens())
        worst = max(abs(got - known) for got, known in zip(scores, model.probe_scores[name], strict=True))
        if worst > PROBE_TOLERANCE * SCORES_A_LOGIT:
            raise BackendError("it failed its self-test: its scores are not those that training measured")
    except ModuleNotFoundError as error:
        raise BackendError(f"the {name} back end cannot run: {error.name} is not installed") from error
    except Exception as error:  # each runtime has exceptions of its own for a graph that it cannot take
        raise BackendError(f"the {name} back end cannot run: {error!s:.300}") from error
    return runtime
