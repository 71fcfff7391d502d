"""A mechanism driver that wires nothing, so that Neutron runs without agents."""

from neutron.services.trunk.drivers import base
from neutron_lib.plugins.ml2 import api


class Trunks(base.DriverBase):
    """Accepts every trunk. Neutron does not offer trunks without a driver for them."""

    is_loaded = True


class Ports(api.MechanismDriver):
    """Binds every port."""

    def initialize(self) -> None:
        self.trunks = Trunks("ports", ("bridge",), ("vlan",))

    def bind_port(self, context: api.PortContext) -> None:
        context.set_binding(context.segments_to_bind[0][api.ID], "bridge", {}, status="ACTIVE")
