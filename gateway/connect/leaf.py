"""What `connect` adds to the gateway."""

from gateway.connect.command import connect
from gateway.leaf import Leaf

LEAF = Leaf(commands=[connect])
