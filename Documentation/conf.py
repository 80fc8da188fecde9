# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Sphinx settings. `make docs` sets `srctree` to a kernel tree, for its kernel-doc extension."""

import os
import sys
from pathlib import Path

top = Path(__file__).resolve().parent.parent
sys.path.insert(0, os.path.join(os.environ["srctree"], "Documentation", "sphinx"))

project = "ane"
version = release = (top / "VERSION").read_text().strip()
extensions = ["kerneldoc"]
kerneldoc_srctree = str(top)
primary_domain = "c"
highlight_language = "none"
c_id_attributes = ["__user", "__iomem", "__rcu", "__packed"]

html_show_copyright = False
html_theme_options = {"page_width": "70em"}
