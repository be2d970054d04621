"""OSDP, on libosdp: a card reader towards the door panel, and a panel towards a card reader. See docs/osdp.md."""
