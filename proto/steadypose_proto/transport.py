"""gRPC settings that both ends of a stream must agree on."""

DEFAULT_ADDRESS = "127.0.0.1:50707"
MAX_MESSAGE_BYTES = 1 << 20
LARGEST_PICTURE_BYTES = 256 << 10
MAX_AGE_S = 0.5
"""By default, a subscriber is given no older scene as current."""

LIVE_WINDOW = 7
"""So many live frames may be unacknowledged: enough for 60 fps over a 60 ms round trip, and too few to go
stale.
"""
LIVE_ACK_EVERY = 4
"""The host acknowledges one frame in so many, since an acknowledgement costs it as much as a frame."""
RECORDED_WINDOW = 64
"""So many frames of a recording may be unacknowledged, which is how far one device may run ahead of the
slowest.
"""

_KEEPALIVE_MS = 2000
_SHARED_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", _KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", _KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", _KEEPALIVE_MS),  # without it a frozen peer goes unnoticed for a minute
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
)
CLIENT_OPTIONS = (
    *_SHARED_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),  # a rig is local, and the site's web proxy has no route to it
)
SUBSCRIBER_OPTIONS = (
    ("grpc.max_receive_message_length", 64 * MAX_MESSAGE_BYTES),  # a scene holds a whole hall's people
    ("grpc.http2.bdp_probe", 0),  # or megabytes of scenes would go stale behind a slow reader
    *(option for option in CLIENT_OPTIONS if "message_length" not in option[0]),
)
SERVER_OPTIONS = (
    *_SHARED_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", _KEEPALIVE_MS // 2),
    ("grpc.so_reuseport", 0),  # a second host on the port must fail, not share the devices
)
