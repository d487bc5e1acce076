"""The FPGA accelerator: its gateware, its simulator and its Vivado flow."""
