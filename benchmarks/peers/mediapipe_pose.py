"""Time MediaPipe Pose, with the same weights as ours: `mediapipe_pose.py COMPLEXITY VIDEO...`.

Prints JSON: the processor's `seconds` a frame, without decoding or colour conversion; and the `views`.
"""

import json
import os
import sys
import time

import cv2
from mediapipe.python.solutions.pose import Pose


def main(complexity: int, videos: list[str]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    total, views = 0.0, list[list[object]]()
    for path in videos:
        video = cv2.VideoCapture(path)
        images = []
        while (image := video.read()[1]) is not None:
            images.append(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        with Pose(model_complexity=complexity) as pose:
            pose.process(0 * images[0])  # it loads its networks
            start = time.process_time()
            found = [pose.process(image).pose_landmarks for image in images]
            total += time.process_time() - start
        height, width = images[0].shape[:2]
        views.append(
            [
                [(at.x * width, at.y * height, at.visibility) for at in it.landmark] if it else []
                for it in found
            ]
        )
    print(json.dumps({"seconds": total / sum(map(len, views)), "views": views}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
