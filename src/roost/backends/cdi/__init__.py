"""Devices, as the Container Device Interface describes them."""
