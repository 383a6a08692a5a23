"""Loads exported BVH, glb or FBX files into an empty Blender scene, at the run's frame rate and in metres.

    blender --python blender_import.py -- 25 RUN/export/scene.glb
    blender --python blender_import.py -- 25 RUN/export/*.bvh

The timeline begins with the run's first frame, which Blender numbers 0 for a glb or FBX file and 1 for BVH
files.
"""

import sys
from importlib import import_module
from pathlib import Path

import bpy  # type: ignore[import-not-found]
import numpy as np

if bpy.app.version < (3, 5):  # as in Debian 12, whose NumPy and Python are too new for its two importers
    vars(np).setdefault("bool", bool)
    vars(import_module("io_anim_bvh.import_bvh"))["open"] = lambda path, _: Path(path).open()  # noqa: SIM115

rate, *files = sys.argv[sys.argv.index("--") + 1 :]
bpy.ops.wm.read_homefile(use_empty=True)
scene = bpy.context.scene
scene.render.fps = round(float(rate))  # before importing, since times are turned into frames by it
scene.render.fps_base = scene.render.fps / float(rate)
for file in files:
    if file.lower().endswith(".bvh"):
        bpy.ops.import_anim.bvh(filepath=file, global_scale=0.01)
    elif file.lower().endswith(".fbx"):
        bpy.ops.import_scene.fbx(filepath=file, anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=file)
starts, ends = zip(*(action.frame_range for action in bpy.data.actions), strict=True)
scene.frame_start, scene.frame_end = round(min(starts)), round(max(ends))
scene.frame_set(scene.frame_start)
