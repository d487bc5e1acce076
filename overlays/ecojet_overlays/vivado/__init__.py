"""The Vivado project that makes a PYNQ overlay of the gateware."""
