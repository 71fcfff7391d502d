"""A mechanism driver that wires nothing, so that Neutron runs without agents."""

from neutron_lib.plugins.ml2 import api


class Ports(api.MechanismDriver):
    """Binds every port."""

    def initialize(self) -> None:
        return None

    def bind_port(self, context: api.PortContext) -> None:
        context.set_binding(context.segments_to_bind[0][api.ID], "bridge", {}, status="ACTIVE")
