# SPDX-License-Identifier: GPL-2.0-only OR MIT
import pytest

pytest.register_assert_rewrite("common")
