"""Names of topics and nodes, for launch files and players alike."""

SET_ASIDE = "/replay"  # the namespace in which a bag's commands are played, where no base listens
REPLAYED_COMMANDS = "replay/commands"  # in the odometry node's namespace


def resolved(namespace: str, name: str) -> str:
    """The absolute name of a topic, a node or an inner namespace."""
    whole = name if name.startswith("/") else f"{namespace}/{name}"
    return "/" + "/".join(filter(None, whole.split("/")))
