"""The host side of ecojet: training, the kernel compiler, reports and benchmarks."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ecojet_host.estimator import JetClassifier

__all__ = ["JetClassifier"]


def __getattr__(name: str) -> Any:
    # On demand, so that `ecojet --help` and the kernel compiler do not wait for scikit-learn.
    if name == "JetClassifier":
        from ecojet_host.estimator import JetClassifier

        return JetClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
