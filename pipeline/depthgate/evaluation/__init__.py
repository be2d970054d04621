"""Measuring a method on labelled scans."""
