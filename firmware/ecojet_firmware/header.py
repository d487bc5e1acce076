"""protocol.h, generated from the station's own definition of the protocol."""

from ecojet.controller import protocol

C_TYPES = {"B": "uint8_t", "H": "uint16_t", "I": "uint32_t"}
ENUMS = (
    protocol.Kind,
    protocol.Mode,
    protocol.Route,
    protocol.Outcome,
    protocol.Fault,
    protocol.Input,
    protocol.Output,
)


def protocol_header() -> str:
    lines = ["#pragma once", "#include <stdint.h>"]
    lines += [
        f"#define {name} {value}L" for name, value in vars(protocol).items() if name.isupper() and type(value) is int
    ]
    for enum in ENUMS:
        members = (f"{enum.__name__.upper()}_{name} = {member.value}" for name, member in enum.__members__.items())
        lines.append(f"enum {{ {', '.join(members)} }};")
    for kind, fields in protocol.FIELDS.items():
        members = (f"{C_TYPES[code]} {name};" for name, code in fields.items())
        lines.append(
            f"typedef struct __attribute__((packed)) {{ {' '.join(members)} }} {kind.name.title().replace('_', '')};"
        )
    return "\n".join(lines) + "\n"
