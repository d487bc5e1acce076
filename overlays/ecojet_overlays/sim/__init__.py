"""The gateware, compiled by Verilator, behind the same driver as the board."""
