"""The whole model, and the checks that span its parts."""

from dataclasses import dataclass, field
from typing import Any

from ecojet.model.checks import Table, require, require_within
from ecojet.model.envelope import Envelope
from ecojet.model.event_format import EventFormat
from ecojet.model.forest import LEAF, MAX_SCORE, Forest
from ecojet.model.geometry import Geometry
from ecojet.model.jet import Jet, Plane
from ecojet.model.network import MAX_ADDED_SCORE, Network
from ecojet.model.taps import check_taps, is_point
from ecojet.model.verdict import Decision

MAX_JETS = 512
MAX_POOLED_JETS = 64


@dataclass(frozen=True, eq=False)
class JetModel:
    """Cannot be made unless every index is in range and no frame can overflow it."""

    geometry: Geometry
    jets: tuple[Jet, ...]
    taps: Table
    forest: Forest
    familiarity: Envelope
    decision: Decision
    anomaly: Envelope | None = None
    """In a model of good parts only. The good class scores its limit, and the other its excess."""
    training: dict[str, Any] = field(default_factory=dict)
    """How it was trained and what was measured. No verdict depends on it."""
    events: EventFormat | None = None
    """Where its frames are images of counted events."""
    network: Network | None = None
    """Its votes are added to the trees'. With an anomaly envelope, that reads what the network fails to rebuild."""

    def __post_init__(self) -> None:
        require(1 <= len(self.jets) <= MAX_JETS, f"a model has 1 to {MAX_JETS} jets, not {len(self.jets)}")
        require(
            self.geometry.frame.channels == 3 or all(jet.plane == Plane.GREY for jet in self.jets),
            "a grey model has a jet on a colour plane",
        )
        check_taps(self.geometry, self.jets, self.taps)
        tapped = set(self.taps["jet"].tolist())
        require(len(tapped) == len(self.jets), "a jet has no tap")
        require(len(self.pooled_jets) <= MAX_POOLED_JETS, f"at most {MAX_POOLED_JETS} jets can have pools")
        require_within("a branch's tap", self.forest.nodes["tap"], LEAF, len(self.taps) - 1)
        require(len(self.forest.bias) == len(self.decision.labels), "each class needs one bias")
        for envelope in filter(None, (self.familiarity, self.anomaly)):
            require_within("an envelope's tap", envelope.bounds["tap"], 0, len(self.taps) - 1)
            require(not is_point(self.taps[envelope.bounds["tap"]]).any(), "an envelope reads only pools")
        if self.anomaly:
            require(
                self.decision.good == self.decision.labels[:1] and self.forest.bias == (0, 0),
                "an anomaly model has two classes, the good one first, and no bias",
            )
            require(not self.forest.n_trees, "an anomaly model has no trees")
            require(not (self.network and self.network.votes.any()), "an anomaly model's units have no votes")
        if network := self.network:
            require(network.weights.shape[1] == (~is_point(self.taps)).sum(), "a unit needs a weight for each pool")
            require(network.votes.shape[1] == len(self.decision.labels), "a unit needs a vote for each class")
            require(self.forest.peak_score + MAX_ADDED_SCORE <= MAX_SCORE, "the scores could overflow")
        require(isinstance(self.training, dict), "the training record must be a JSON object")

    @property
    def rebuilds(self) -> bool:
        return bool(self.anomaly and self.network)

    @property
    def pooled_jets(self) -> list[int]:
        """Indices of the jets that have to be computed everywhere."""
        return sorted(set(self.taps["jet"][~is_point(self.taps)].tolist()))
