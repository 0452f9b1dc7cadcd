"""Play labctl's epochs from Python. This part needs only the standard library.

labctl.inspect_task, labctl.gym and labctl.openenv_server each need the extra of that name.
"""

from labctl.errors import GatewayUnreachable, LabctlError
from labctl.gateway import Gateway, Json, Tool
from labctl.program import Labctl, Pair, Score
from labctl.run import Epoch, Run

__all__ = ["Epoch", "Gateway", "GatewayUnreachable", "Json", "Labctl", "LabctlError", "Pair", "Run", "Score", "Tool"]
