"""The generated page of the manual: `python -m ecojet_overlays.register_map > docs/registers.md`"""

from ecojet.overlay.design import Design
from ecojet.overlay.protocol import HEADER, REGISTERS, RESULT_HEAD, SECTION, Fault, Packet
from ecojet.overlay.tables import bits_of, table_layouts


def _fields(fields: dict[str, range]) -> str:
    return ", ".join(f"{name} {bits_of(values)}" for name, values in fields.items())


def page() -> str:
    registers = (f"| {each.offset:#04x} | `{name}` | {each.meaning} |" for name, each in REGISTERS.items())
    tables = (
        f"| {number} | `{name}` | {layout.depth:,} | {_fields(layout.fields)} |"
        for number, (name, layout) in enumerate(table_layouts(Design()).items())
    )
    faults = " and ".join(f"{fault.value} for {name.lower()}" for name, fault in Fault.__members__.items())
    lines = [
        "# Registers and packets",
        "",
        "Generated from `edge/ecojet/overlay/` by `python -m ecojet_overlays.register_map`.",
        "",
        "## AXI-Lite",
        "",
        "| offset | register | meaning |",
        "|---|---|---|",
        *registers,
        "",
        "## The streams",
        "",
        "A packet is 64-bit beats, with TLAST on the last. Fields are listed from the lowest bit, with their widths.",
        f"The first beat is: {_fields(HEADER)}. Any other packet is discarded.",
        "",
        "| kind | packet | tag | what follows |",
        "|---|---|---|---|",
        f"| {Packet.FRAMES:#x} | frames | the first one's serial number | `count` frames of grey or RGB bytes, "
        "each row padded to whole beats |",
        f"| {Packet.MODEL:#x} | model | its checksum | for each table a beat ({_fields(SECTION)}), then its rows |",
        "",
        f"Each frame is answered with 32-bit words: {', '.join(RESULT_HEAD)}, a score for each class, and the",
        f"familiarity excess. TLAST ends the packet's last answer. Faults are {faults}. A packet that",
        "ends early is padded to the end of that frame, and one that runs on is cut. A model is loaded only if its",
        "checksum is right, and only after the frames before it are answered.",
        "",
        "## The stock overlay's tables",
        "",
        "| number | table | rows | fields |",
        "|---|---|---|---|",
        *tables,
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
