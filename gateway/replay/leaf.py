"""What replay adds to the gateway."""

from gateway.leaf import Leaf
from gateway.replay.command import replay

LEAF = Leaf(commands=[replay])
