"""The kinds of copy, as CUPTI numbers them for warplens and for NVIDIA's tools."""

# By CUpti_ActivityMemcpyKind; arrays count as device memory.
COPY_KINDS = {
    **dict.fromkeys((1, 3), "host-to-device"),
    **dict.fromkeys((2, 4), "device-to-host"),
    **dict.fromkeys((5, 6, 7, 8), "device-to-device"),
    9: "host-to-host",
    10: "peer-to-peer",
}
