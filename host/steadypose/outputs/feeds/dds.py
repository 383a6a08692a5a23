"""ROS 2 topics, straight over DDS, so that no ROS need be installed. The messages are ROS 2's own."""

import os
from functools import cache
from typing import Any

from steadypose_common.errors import InputError

try:
    from cyclonedds.core import DDSException, Policy, Qos
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import make_idl_struct, types
    from cyclonedds.pub import DataWriter
    from cyclonedds.topic import Topic
    from rosbags.interfaces import Nodetype
    from rosbags.typesys import Stores, get_typestore
except ImportError:
    raise InputError('ROS 2 is an extra: in a clone of steadypose, run pip install ".[ros2]"') from None

LOOPBACK = """<CycloneDDS><Domain id="any">
<General><Interfaces><NetworkInterface address="127.0.0.1" multicast="true"/></Interfaces>
<AllowMulticast>spdp</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""
"""With these settings Cyclone finds other programs on this machine alone. Under Humble, Cyclone takes no
well-known port, so only multicast finds it. That stays on the loopback interface too.
"""
DEPTH = 10
"""Messages kept for a reader that is slow, as ROS 2's default profile has it."""

DEFINITIONS = get_typestore(Stores.ROS2_JAZZY)
"""Those of our messages are laid out the same from Humble on."""
_PLAIN = {"string": str, "bool": bool, "byte": types.uint8, "char": types.uint8}


class DdsNode:
    def __init__(self, domain: int, *, subnet: bool) -> None:
        """The user's own settings, in `CYCLONEDDS_URI`, go before ours."""
        try:
            self._domain = None if subnet or os.environ.get("CYCLONEDDS_URI") else Domain(domain, LOOPBACK)
            self._participant = DomainParticipant(domain)
        except DDSException as error:
            raise InputError(f"cannot join ROS domain {domain}: {error}") from None
        self._writers: dict[str, Any] = {}

    def publish(self, topic: str, kind: str, **fields: Any) -> None:
        """`kind` is such as `tf2_msgs/msg/TFMessage`. Nested messages are dicts; what is left out is zero."""
        if topic not in self._writers:
            qos = Qos(
                Policy.Reliability.Reliable(0),
                Policy.History.KeepLast(DEPTH),
                Policy.Userdata(f"typehash={DEFINITIONS.hash_rihs01(kind)};".encode()),
            )
            named = Topic(self._participant, f"rt{topic}", struct_of(kind))
            self._writers[topic] = DataWriter(self._participant, named, qos)
        self._writers[topic].write(_value((Nodetype.NAME, kind), fields))


@cache
def struct_of(kind: str) -> Any:
    package, _, name = kind.split("/")
    fields = {field: _annotation(node) for field, node in DEFINITIONS.fielddefs[kind][1]}
    return make_idl_struct(name, f"{package}::msg::dds_::{name}_", fields)


def _annotation(node: Any) -> Any:
    match node:
        case Nodetype.NAME, kind:
            return struct_of(kind)
        case Nodetype.SEQUENCE, (element, _):
            return types.sequence[_annotation(element)]  # type: ignore[misc]
        case _, (name, _):
            return _PLAIN.get(name) or getattr(types, name)


def _value(node: Any, given: Any) -> Any:
    match node:
        case Nodetype.NAME, kind:
            fields = DEFINITIONS.fielddefs[kind][1]
            return struct_of(kind)(*(_value(inner, (given or {}).get(name)) for name, inner in fields))
        case Nodetype.SEQUENCE, (element, _):
            return [_value(element, it) for it in given or ()]
        case _, (name, _):
            return ("" if name == "string" else 0) if given is None else given
