# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Say which nodes of an ONNX file run on the Neural Engine, and why the others do not."""

import argparse
from collections import Counter

from . import explain


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m onnxruntime_ep_ane", description=__doc__)
    parser.add_argument("model", metavar="MODEL.onnx")
    try:
        places = explain(parser.parse_args().model)
    except Exception as error:  # ONNX Runtime's have no other base.
        raise SystemExit(f"onnxruntime_ep_ane: {error}") from error

    for place in places:
        if place.group is None:
            print(f"CPU: {place.node} ({place.operator}): {place.reason}")
    for group in dict.fromkeys(place.group for place in places if place.group is not None):
        operators = Counter(place.operator for place in places if place.group == group)
        print(f"Engine, group {group}:",
              ", ".join(f"{count} {name}" for name, count in operators.most_common()))
    claimed = sum(place.group is not None for place in places)
    print(f"{claimed} of {len(places)} nodes run on the engine")


if __name__ == "__main__":
    main()
