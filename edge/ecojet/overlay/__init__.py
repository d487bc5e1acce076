"""The FPGA accelerator as software sees it. The gateware is generated from these same definitions."""
