"""The one TF frame that the node adds. The launch files, run outside the venv, name it too."""


def marker_frame(namespace: str) -> str:
    """Return the frame of the markers: on the ground under the camera, and one for each node."""
    return f"{namespace.strip('/')}/vifit_ground".lstrip("/")
