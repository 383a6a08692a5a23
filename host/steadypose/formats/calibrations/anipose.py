"""Writes the calibration TOML that Anipose, Pose2Sim and FreeMoCap share: one table for each camera."""

from collections.abc import Iterable

import tomli_w

from steadypose.geometry.camera import Camera, rotation_vector


def render(cameras: Iterable[Camera], **stated: bool | str) -> str:
    metadata = {key: it for key, it in stated.items() if it}
    return tomli_w.dumps(
        {
            # A table called "metadata" is no camera to any reader of this format.
            camera.name + "_" * (camera.name.lower() == "metadata"): {
                "name": camera.name,
                "size": list(camera.size),
                "matrix": camera.matrix.tolist(),
                "distortions": camera.distortions.tolist(),
                "rotation": rotation_vector(camera.rotation).tolist(),
                "translation": camera.translation.tolist(),
                "fisheye": camera.fisheye,
            }
            | ({"size_guessed": True} if camera.size_guessed else {})
            | ({"rotation_count": camera.turns} if camera.turns else {})
            | ({"backdrop": camera.backdrop.hex()} if camera.backdrop else {})
            for camera in cameras
        }
        | ({"metadata": metadata} if metadata else {})
    )
