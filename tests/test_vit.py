"""The network, and its two exports."""

import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema

from ecojet import DatasetError
from ecojet.backends.vit_runtimes import RUNTIMES
from ecojet.events.cells import Cells
from ecojet.events.patches import Patches, Pruning, picture_of
from ecojet.model.file import read_model
from ecojet_host.bench.events import VIT_B
from ecojet_host.vit.backbone import adapted
from ecojet_host.vit.fitting import logits
from ecojet_host.vit.folding import folded
from ecojet_host.vit.network import Batch
from ecojet_host.vit.onnx_graph import to_onnx
from ecojet_host.vit.ranges import Ranges
from ecojet_host.vit.tflite_graph import to_tflite
from event_helpers import SENSOR, moving, save_backbone

CLIPS = [
    Patches(picture_of(Cells.of(moving("good", np.random.default_rng(most)), SENSOR))).pruned(Pruning(0, 180, most))
    for most in (1, 7, 30, 31, 64, 90)
]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Of two heads, and with one neuron far louder than the rest, as trained ViTs have."""
    torch.manual_seed(0)
    network = adapted(str(save_backbone(tmp_path_factory.mktemp("wide"), 128, 3)), 5, np.eye(3, 9))
    with torch.no_grad():
        network.head.reset_parameters()
        for norm in (each for each in network.modules() if isinstance(each, torch.nn.LayerNorm)):
            norm.bias.normal_(0, 0.3)
        network.blocks[1].mlps[0].fc1.weight[3] *= 20
    return network


def test_padding_changes_no_output_and_no_gradient(network):
    def outputs_and_gradient(batches):
        network.zero_grad()
        outputs = torch.cat([network(Batch.of(batch)) for batch in batches])
        outputs.square().sum().backward()
        return outputs, network.projection.weight.grad.clone()

    together, alone = outputs_and_gradient([CLIPS]), outputs_and_gradient([[clip] for clip in CLIPS])
    assert together[0].std(dim=0).min() > 0.01
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


def test_a_block_is_torchs_own_encoder_layer(network):
    tokens, rows = CLIPS[3], []
    hook = network.blocks[0].register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0]))
    ours = network(Batch.of([tokens]))
    hook.remove()
    stream = rows[0][None]
    for block in network.blocks:
        layer = torch.nn.TransformerEncoderLayer(128, 2, 256, 0, "gelu", 1e-6, batch_first=True, norm_first=True)
        layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.qkv.weight, block.qkv.bias
        layer.self_attn.out_proj, layer.norm1, layer.norm2 = block.proj, block.norm1, block.norm2
        layer.linear1, layer.linear2 = block.mlps[0].fc1, block.mlps[0].fc2
        stream = layer(stream)
    torch.testing.assert_close(ours, network.head(network.norm(stream[:, 0])), atol=1e-4, rtol=1e-4)


def test_a_patch_takes_the_position_that_it_has_in_the_frame(network):
    patches, positions = CLIPS[2]
    same, moved = (
        logits(network, [CLIPS[2]._make(each)])
        for each in ((patches[::-1].copy(), positions[::-1].copy()), (patches, positions + 1))
    )
    assert np.allclose(same, logits(network, CLIPS[2:3]), atol=1e-4)
    assert not np.allclose(same, moved, atol=1e-2)


def test_folding_changes_no_output_and_sets_the_loud_neuron_apart(network):
    ready = folded(network, CLIPS)
    assert np.allclose(logits(ready, CLIPS), logits(network, CLIPS), atol=1e-3)
    assert [mlp.fc1.out_features for mlp in ready.blocks[1].mlps] == [255, 1]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_export_follows_the_float_network_at_any_length(network, runtime):
    ready, known = folded(network, CLIPS), logits(network, CLIPS)
    device = RUNTIMES[runtime](to_onnx(ready) if runtime == "onnx" else to_tflite(ready, Ranges(ready, CLIPS)))
    scores = np.array([device.run(clip) for clip in CLIPS]) / 1024
    assert np.sqrt(np.mean((scores - known) ** 2)) < 0.1 * known.std()


def test_the_papers_count_of_macs():
    assert round(VIT_B.paper_macs(180) / 1e9, 2) == 15.37


@pytest.mark.parametrize("tokens", [1, 72, 180])
def test_the_full_count_is_that_of_the_exported_graph(network, tokens):
    model = onnx.load_from_string(to_onnx(folded(network, CLIPS)))
    onnx.checker.check_model(model, full_check=True)
    assert [each.type.tensor_type.shape.dim[0].dim_param for each in model.graph.input] == ["tokens"] * 2
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[0].dim_value = tokens
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {each.name: [side.dim_value for side in each.type.tensor_type.shape.dim] for each in graph.value_info}
    products = [node for node in graph.node if node.op_type in ("MatMul", "MatMulInteger")]
    macs = sum(np.prod(shapes[node.output[0]]) * shapes[node.input[0]][-1] for node in products)
    assert macs == network.encoder.macs(tokens, 5)


def test_the_tflite_graph_has_no_float_and_its_products_are_int8(vit_model):
    model = schema.ModelT.InitFromPackedBuf(read_model(vit_model).graphs["tflite"])
    (graph,), kinds = model.subgraphs, schema.TensorType
    assert {tensor.type for tensor in graph.tensors} == {kinds.INT8, kinds.INT16, kinds.INT32}
    products = (schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.BATCH_MATMUL)
    operators = [each for each in graph.operators if model.operatorCodes[each.opcodeIndex].builtinCode in products]
    assert {graph.tensors[index].type for each in operators for index in each.inputs[:2]} == {kinds.INT8}


def test_a_backbone_that_cannot_be_used_is_named(tmp_path):
    from safetensors.numpy import save_file

    with pytest.raises(DatasetError, match=r"cannot be read.*give --backbone a folder"):
        adapted(str(tmp_path), 2, np.eye(3, 9))
    save_file({"conv1.weight": np.zeros(3, "f4")}, tmp_path / "model.safetensors")
    with pytest.raises(DatasetError, match="not one of timm's plain ViTs"):
        adapted(str(tmp_path), 2, np.eye(3, 9))
