"""Training the DVS-ViT in torch, and exporting it for the device: the `events` extra."""
