"""station.toml. docs/station.md explains each key."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import tomli

from ecojet.backends.choose import NAMES
from ecojet.controller.protocol import SORT_GATES, TICK_US
from ecojet.errors import StationError
from ecojet.events.patches import PATCHES
from ecojet.files import PathLike, unreadable_reason
from ecojet.model.event_format import MAX_WINDOW_US, EventFormat, lengths_of
from ecojet.station.schema import from_table, resolved, within

MAX_FILE_BYTES = 2**20
MIN_TOKEN_LENGTH = 16
MAX_COUNTS_PER_S = 10_000
LINK_MS = 20
"""Left for a verdict to reach the controller; a USB serial adapter can hold it for 16."""
GENICAM = "aravis"


@dataclass(frozen=True)
class CameraConfig:
    source: str
    watch: bool = False
    repeat: bool = False
    fps: float | None = within(0.001, 100_000, None)
    width: int | None = within(1, 32_768, None)
    height: int | None = within(1, 32_768, None)
    format: str | None = None
    exposure_us: float | None = within(1, 1e6, None)
    gain: float | None = within(-100, 10_000, None)
    white_balance_k: int | None = within(1000, 20_000, None)
    focus: int | None = within(0, 65_535, None)
    line: str = "Line1"
    window_ms: float | None = within(0.001, MAX_WINDOW_US / 1000, None)

    def window_lengths_us(self, trained: EventFormat | None) -> tuple[int, int] | None:
        """`window_ms` overrides the model's."""
        if self.window_ms:
            return lengths_of(round(self.window_ms * 1000))
        return trained.lengths_us if trained else None

    @property
    def kind(self) -> str:
        if self.source.partition(":")[0] == GENICAM:
            return GENICAM
        if self.source.startswith(("/dev/video", "/dev/v4l/")):
            return "v4l2"
        if self.source.endswith(".py"):
            return "python"
        return "video" if Path(self.source).is_file() else "folder"


@dataclass(frozen=True)
class ControllerConfig:
    port: Path
    belt_mm_per_s: float = within(1, 20_000)
    part_mm: float = within(0.5, 5000)
    gate_mm: float = within(1, 100_000)
    pulse_mm: float | None = within(0.1, 5000, None)
    counts_per_mm: float | None = within(0.01, 1000, None)
    quadrature: bool = False
    confirm_mm: float | None = within(1, 100_000, None)
    sort_mm: dict[str, float] = field(default_factory=dict)
    debounce_us: int = within(0, 100_000, 200)
    strobe_us: int = within(TICK_US, 100_000, 500)
    reject_run: int = within(0, 65_535, 20)

    def ms_to_travel(self, distance_mm: float) -> float:
        return 1000 * distance_mm / self.belt_mm_per_s


@dataclass(frozen=True)
class PlcConfig:
    host: str = "127.0.0.1"
    port: int = within(1, 65_535, 5020)
    jobs: dict[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class MqttConfig:
    host: str
    port: int | None = within(1, 65_535, None)
    topic: str = "ecojet"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    ca_file: Path | None = None


@dataclass(frozen=True)
class RecordsConfig:
    path: Path | None = None
    max_mb: int = within(16, 10**6, 1000)


@dataclass(frozen=True)
class PageConfig:
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = within(0, 65_535, 8080)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class StationConfig:
    camera: CameraConfig
    model: Path | None = None
    name: str = field(default_factory=socket.gethostname)
    backend: Literal[NAMES] = "auto"  # type: ignore[valid-type]
    trigger: Literal["free", "controller", "plc"] | None = None
    deadline_ms: float = within(1, 60_000, 100)
    pass_margin: int | None = within(0, 2**31 - 1, None)
    threshold: float | None = within(0, 1, None)
    max_tokens: int | None = within(1, PATCHES, None)
    controller: ControllerConfig | None = None
    plc: PlcConfig | None = None
    mqtt: MqttConfig | None = None
    records: RecordsConfig = RecordsConfig()
    page: PageConfig = PageConfig()

    @property
    def records_path(self) -> Path:
        assert self.records.path, "read_config sets it"
        return self.records.path


def read_config(path: PathLike) -> StationConfig:
    """With absolute paths and a trigger. What it names need not exist yet."""
    file = Path(path).absolute()
    try:
        config = _completed(from_table(StationConfig, read_table(file), file.parent), file)
        _check_trigger(config)
        _check_peers(config)
        if config.controller:
            _check_geometry(config.controller, config.deadline_ms)
    except StationError as error:
        raise StationError(f"{path}: {error}") from error
    return config


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def read_table(file: Path) -> dict[str, Any]:
    if reason := unreadable_reason(file):
        raise StationError(reason + ("" if file.exists() else "; `ecojet init` writes one"))
    _require(file.stat().st_size <= MAX_FILE_BYTES, "is over 1 MB, so it is no station file")
    try:
        return tomli.loads(text := file.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise StationError("is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        pasted = "; it holds curly quotes or no-break spaces" if re.search("[\u201c\u201d\xa0]", text) else ""
        raise StationError(f"is not valid TOML: {error}{pasted}") from error


def _completed(config: StationConfig, file: Path) -> StationConfig:
    camera = config.camera
    _require(camera.source.strip(), "camera.source is empty")
    if camera.kind != GENICAM:
        _require("://" not in camera.source, "camera.source cannot be a URL: a network stream's frames are stale")
        camera = replace(camera, source=str(resolved(camera.source, file.parent)))
    records = replace(config.records, path=config.records.path or file.with_suffix(".sqlite"))
    trigger = config.trigger or ("controller" if config.controller else "free")
    return replace(config, camera=camera, records=records, trigger=trigger)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise StationError(problem)


def _check_trigger(config: StationConfig) -> None:
    trigger = config.trigger
    _require(trigger != "controller" or config.controller, 'trigger = "controller" needs a [controller] table')
    _require(trigger == "controller" or not config.controller, "with a [controller], its sensor is the trigger")
    _require(trigger != "plc" or config.plc, 'trigger = "plc" needs a [plc] table')
    _require(not (config.camera.watch and config.camera.repeat), "camera.watch and camera.repeat exclude each other")


def _check_peers(config: StationConfig) -> None:
    page = config.page
    if page.token is not None or (page.enabled and not is_loopback(page.host)):
        _require(
            re.fullmatch(f"[A-Za-z0-9_-]{{{MIN_TOKEN_LENGTH},}}", page.token or ""),
            f"page.token must be {MIN_TOKEN_LENGTH} or more letters, digits, - or _; any host but loopback needs one",
        )
    for job in config.plc.jobs if config.plc else ():
        _require(re.fullmatch("[1-9][0-9]{0,2}", job), f"plc.jobs.{job}: a job's number is from 1 to 999")
    if config.mqtt:
        _require(config.mqtt.host.strip(), "mqtt.host is empty")
        _require(
            re.fullmatch("[^+#$][^+#]{0,199}", config.mqtt.topic),
            "mqtt.topic needs 1 to 200 characters, with no + or #",
        )
        _require(re.fullmatch("[^+#/]{1,100}", config.name), "name goes into MQTT topics, so it can hold no +, # or /")


def _check_geometry(controller: ControllerConfig, deadline_ms: float) -> None:
    gate_mm, sort_mm = controller.gate_mm, controller.sort_mm
    reach_ms = controller.ms_to_travel(gate_mm)
    _require(
        reach_ms >= deadline_ms + LINK_MS,
        f"the gate is too near: a part gets there in {reach_ms:.0f} ms, but its verdict may take deadline_ms "
        f"({deadline_ms:g}) and {LINK_MS} more on the wire; raise controller.gate_mm to "
        f"{(deadline_ms + LINK_MS) * controller.belt_mm_per_s / 1000:.0f}, slow the belt, or lower deadline_ms",
    )
    _require(
        gate_mm >= 2 * controller.part_mm,
        "controller.gate_mm must be at least twice part_mm, to tell in time whether two parts touch",
    )
    _require(
        controller.ms_to_travel(controller.part_mm) * 1000 > 2 * (controller.debounce_us + TICK_US),
        "a part crosses the sensor in less than twice controller.debounce_us, and could go unseen; lower that",
    )
    _require(len(set(sort_mm.values())) <= SORT_GATES, f"controller.sort_mm names more than {SORT_GATES} distances")
    beyond = {f"sort_mm.{label}": each for label, each in sort_mm.items()} | {"confirm_mm": controller.confirm_mm}
    for name, distance_mm in beyond.items():
        _require(distance_mm is None or gate_mm < distance_mm <= 100_000, f"controller.{name} must lie beyond gate_mm")
    if counts := controller.counts_per_mm:
        rate = counts * controller.belt_mm_per_s
        _require(
            rate <= MAX_COUNTS_PER_S,
            f"the encoder would count {rate:,.0f} times a second; the limit is {MAX_COUNTS_PER_S:,}",
        )
        shortest_mm = min(controller.part_mm, controller.pulse_mm or controller.part_mm)
        _require(counts * shortest_mm >= 2, "the encoder is too coarse: a part and a pulse need 2 counts or more")
    _require(counts or not controller.quadrature, "controller.quadrature needs controller.counts_per_mm")
