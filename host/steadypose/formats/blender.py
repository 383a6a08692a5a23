"""FBX, to and from glb, through the user's own Blender."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from steadypose_common.errors import InputError

SETTING = "STEADYPOSE_BLENDER"
ON_MACOS = "/Applications/Blender.app/Contents/MacOS/Blender"
_SCRIPT = """
import sys, bpy, numpy
vars(numpy).setdefault("bool", bool)  # Blender 3.4's importer needs it under a newer NumPy.
source, target, rate = sys.argv[sys.argv.index("--") + 1 :]
bpy.ops.wm.read_homefile(use_empty=True)
scene = bpy.context.scene
scene.render.fps = round(float(rate))
scene.render.fps_base = scene.render.fps / float(rate)
if source.lower().endswith(".fbx"):
    bpy.ops.import_scene.fbx(filepath=source, use_anim=False)
    bpy.ops.export_scene.gltf(filepath=target, export_format="GLB")
else:
    bpy.ops.import_scene.gltf(filepath=source)
    playing = filter(None, (it.animation_data.action for it in scene.objects if it.animation_data))
    scene.frame_start, scene.frame_end = 0, round(max(it.frame_range[1] for it in playing))
    bpy.ops.export_scene.fbx(
        filepath=target, add_leaf_bones=False, path_mode="COPY", embed_textures=True,
        bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False, bake_anim_simplify_factor=0,
    )
"""


def program() -> Path:
    """Raises `InputError`, which says how to get Blender, if it is not installed."""
    on_windows = Path(os.environ.get("PROGRAMFILES", "/")).glob("Blender Foundation/*/blender.exe")
    usual = ["blender", ON_MACOS, *sorted(map(str, on_windows), reverse=True)]
    tried = [os.environ[SETTING]] if SETTING in os.environ else usual
    if not (found := next(filter(None, map(shutil.which, tried)), None)):
        raise InputError(
            "FBX files are converted by Blender, which was not found: install it from blender.org or your "
            f"system's packages, or name its program in {SETTING}"
        )
    return Path(found)


def convert(source: Path, target: Path, rate: float = 30.0) -> None:
    """An FBX file becomes a glb file without its animations, and a glb file an FBX file at this frame
    rate.
    """
    if not source.is_file():
        raise InputError(f"{source}: no such file")
    blender = program()
    # A Linux distribution's Blender takes the first Python on the path for its own.
    settings = os.environ | ({"PATH": str(blender.parent)} if sys.platform == "linux" else {})
    options = "--background", "--factory-startup", "--python-exit-code", "1", "--python-expr", _SCRIPT
    words = [str(it) for it in (blender, *options, "--", source.absolute(), target.absolute(), rate)]
    result = subprocess.run(
        words, capture_output=True, encoding="utf-8", errors="replace", env=settings, check=False
    )
    if result.returncode or not target.is_file():
        errors = [
            it
            for it in (result.stdout + result.stderr).splitlines()
            if "Error" in it and "script failed" not in it
        ]
        raise InputError(
            f"Blender could not convert {source.name}: "
            f"{errors[-1].strip() if errors else 'it gave no reason'}"
        )
