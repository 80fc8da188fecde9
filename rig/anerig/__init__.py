# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The test rig: set-up, the guest, the linters and the test runner."""
