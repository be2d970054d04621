"""The default method: a learned coarse pose, a robust shape fit, a soft mask, and a likelihood ratio."""
