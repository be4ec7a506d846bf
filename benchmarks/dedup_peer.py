"""imagededup with its default settings, as a whole process. Run by dedup_speed.py under the peer's own Python.

python dedup_peer.py phash|cnn|cnn-large FOLDER PAIRS.json
"""

import json
import sys
from pathlib import Path
from typing import Any


def finder(method: str) -> Any:
    from imagededup.methods import CNN, PHash
    from imagededup.utils import CustomModel
    from imagededup.utils.models import MobilenetV3

    if method == "phash":
        return PHash(verbose=False)
    import timm

    # Its own weights come from a host that not every machine reaches. These are the same network, and the next larger.
    name = "mobilenetv3_small_100.lamb_in1k" if method == "cnn" else "mobilenetv3_large_100.ra_in1k"
    try:
        model = timm.create_model(name, pretrained=True, num_classes=0)
    except OSError:
        model = timm.create_model(name, num_classes=0)
        print("untrained")
    return CNN(verbose=False, model_config=CustomModel(name, model.eval(), MobilenetV3.transform))


if __name__ == "__main__":
    method, folder, out = sys.argv[1:]
    found = finder(method).find_duplicates(image_dir=folder, recursive=True)
    Path(out).write_text(json.dumps(found), encoding="utf-8")
