"""The host side of a launch with no device: loading the user's module, and standing in for the driver."""
