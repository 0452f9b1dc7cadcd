"""The client's exceptions."""


class LabctlError(Exception):
    """labctl or its range failed. A defender's own mistake is a reply, and never this."""


class GatewayUnreachable(LabctlError):
    """The gateway gave no answer, as happens once its run has ended."""
