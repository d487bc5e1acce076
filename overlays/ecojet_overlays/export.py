"""The gateware as one Verilog file."""

from amaranth import Shape
from amaranth.back import rtlil
from amaranth.lib.wiring import In

from ecojet.overlay.design import Design
from ecojet_overlays.gateware.top import Top
from ecojet_overlays.yosys import run_yosys

MODULE_NAME = "ecojet_core"
INNER_NAME = "ecojet_gateware"

PORT_ATTRIBUTES = {
    "aclk": (
        'X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 aclk CLK"',
        'X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_axis:m_axis:s_axil, ASSOCIATED_RESET aresetn"',
    ),
    "aresetn": (
        'X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 aresetn RST"',
        'X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW"',
    ),
}


def verilog(design: Design, identity: int) -> str:
    top = Top(design, identity)
    # No result depends on a word that was never written, and the memories' zeros would be most of the text.
    script = "read_rtlil in.il; delete t:$meminit_v2; proc -nomux -norom; memory_collect; write_verilog -norename out.v"
    (gateware,) = run_yosys(script, {"in.il": rtlil.convert(top, name=INNER_NAME, emit_src=False)}, "out.v")
    return _wrapper(top) + gateware


def _wrapper(top: Top) -> str:
    """Yosys would copy the ports' attributes to every wire that they feed, so they go on a module of their own."""
    declarations = []
    for name, member in top.signature.members.items():
        width = Shape.cast(member.shape).width
        attributes = "".join(f"  (* {attribute} *)\n" for attribute in PORT_ATTRIBUTES.get(name, ()))
        bits = f"[{width - 1}:0] " if width > 1 else ""
        declarations.append(f"{attributes}  {'input' if member.flow == In else 'output'} wire {bits}{name}")
    ports = ",\n".join(declarations)
    connections = ",\n".join(f"    .{name}({name})" for name in top.signature.members)
    return f"module {MODULE_NAME} (\n{ports}\n);\n  {INNER_NAME} gateware (\n{connections}\n  );\nendmodule\n\n"
