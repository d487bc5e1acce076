"""The pretrained CNNs that ecojet is compared with, in onnxruntime. Their graphs are built from timm's weights."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import cv2
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ecojet.frames import Frame
from ecojet_host.onnx_builder import OnnxBuilder

SIDE = 224
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class Cnn(OnnxBuilder):
    """A frozen network. Its features are the mean of each stage."""

    name: str
    repository: str

    def __init__(self, threads: int = 1) -> None:
        super().__init__()
        self._weights = load_file(hf_hub_download(self.repository, "model.safetensors"))
        centred = self.node("Sub", self.node("Cast", "frame", to=TensorProto.FLOAT), IMAGENET_MEAN)
        image = self.node("Transpose", self.node("Div", centred, IMAGENET_DEVIATION), perm=(0, 3, 1, 2))
        self.node("Concat", *(self.node("GlobalAveragePool", stage) for stage in self._stages(image)), axis=1)
        frame = helper.make_tensor_value_info("frame", TensorProto.UINT8, [1, SIDE, SIDE, 3])
        graph = self.model(self.name, [frame], helper.make_tensor_value_info("features", TensorProto.FLOAT, None))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def features(self, frame: Frame) -> NDArray[np.float32]:
        scaled = cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)
        colour = scaled if scaled.ndim == 3 else cv2.cvtColor(scaled, cv2.COLOR_GRAY2RGB)
        return self._session.run(None, {"frame": colour[None]})[0].ravel()

    def _stages(self, image: str) -> list[str]:
        raise NotImplementedError

    def _convolved(self, image: str, layer: str, norm: str, stride: int = 1, *, depthwise: bool = False) -> str:
        weight = self._weights[f"{layer}.weight"]
        shape: dict[str, Any] = {
            "strides": [stride] * 2,
            "pads": [weight.shape[2] // 2] * 4,
            "group": len(weight) if depthwise else 1,
        }
        statistics = (self._weights[f"{norm}.{each}"] for each in ("weight", "bias", "running_mean", "running_var"))
        return self.node("BatchNormalization", self.node("Conv", image, weight, **shape), *statistics)


class ResNet18(Cnn):
    name, repository = "ResNet-18", "timm/resnet18.a1_in1k"

    def _stages(self, image: str) -> list[str]:
        image = self.node("Relu", self._convolved(image, "conv1", "bn1", 2))
        image, stages = self.node("MaxPool", image, kernel_shape=(3, 3), strides=(2, 2), pads=[1] * 4), {}
        for stage, number in product((1, 2, 3, 4), (0, 1)):
            block, stride = f"layer{stage}.{number}", 2 if stage > 1 and not number else 1
            inner = self.node("Relu", self._convolved(image, f"{block}.conv1", f"{block}.bn1", stride))
            inner = self._convolved(inner, f"{block}.conv2", f"{block}.bn2")
            if stride > 1:
                image = self._convolved(image, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            stages[stage] = image = self.node("Relu", self.node("Add", inner, image))
        return list(stages.values())


class MobileNetV3Small(Cnn):
    name, repository = "MobileNetV3-Small", "timm/mobilenetv3_small_100.lamb_in1k"
    _STAGES = ((2, 2, "Relu"), (3, 2, "HardSwish"), (2, 1, "HardSwish"), (3, 2, "HardSwish"))
    """After the first: each one's blocks, first stride and activation."""

    def _stages(self, image: str) -> list[str]:
        image = self.node("HardSwish", self._convolved(image, "conv_stem", "bn1", 2))
        image = self.node("Relu", self._convolved(image, "blocks.0.0.conv_dw", "blocks.0.0.bn1", 2, depthwise=True))
        image, stages = self._convolved(self._excited(image, "blocks.0.0"), "blocks.0.0.conv_pw", "blocks.0.0.bn2"), []
        for stage, (blocks, stride, activation) in enumerate(self._STAGES, 1):
            image = self._inverted(image, f"blocks.{stage}.0", stride, activation)
            for number in range(1, blocks):
                image = self.node("Add", image, self._inverted(image, f"blocks.{stage}.{number}", 1, activation))
            stages.append(image)
        return [*stages, self.node("HardSwish", self._convolved(image, "blocks.5.0.conv", "blocks.5.0.bn1"))]

    def _inverted(self, image: str, block: str, stride: int, activation: str) -> str:
        image = self.node(activation, self._convolved(image, f"{block}.conv_pw", f"{block}.bn1"))
        image = self._convolved(image, f"{block}.conv_dw", f"{block}.bn2", stride, depthwise=True)
        return self._convolved(self._excited(self.node(activation, image), block), f"{block}.conv_pwl", f"{block}.bn3")

    def _excited(self, image: str, block: str) -> str:
        if f"{block}.se.conv_reduce.weight" not in self._weights:
            return image
        reduce, expand = (
            [self._weights[f"{block}.se.conv_{layer}.{each}"] for each in ("weight", "bias")]
            for layer in ("reduce", "expand")
        )
        squeezed = self.node("Relu", self.node("Conv", self.node("GlobalAveragePool", image), *reduce))
        return self.node("Mul", image, self.node("HardSigmoid", self.node("Conv", squeezed, *expand), alpha=1 / 6))


CNNS = (ResNet18, MobileNetV3Small)


def fitted_head(features: Sequence[NDArray[np.float32]], labels: Sequence[str]) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)).fit(features, labels)
