"""Tells kernel code from other C++ without parsing it."""

_DEVICE_MARKERS = (
    b"aicore__", b"[aicore]", b"AICORE ", b"__simd_", b"__simt_", b"__gm__", b"__ubuf__", b"kernel_operator",
    b"LocalTensor", b"GlobalTensor", b"GM_ADDR", b"RegTensor", b"CATLASS_DEVICE",
)  # fmt: skip


def holds_kernels(data: bytes) -> bool:
    return any(marker in data for marker in _DEVICE_MARKERS)
