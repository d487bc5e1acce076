"""The accelerator, in Amaranth. `core.py` joins the stages in the order that a frame meets them."""
