"""The kind of CPU that this Python runs on. The installer carries this file too."""

import platform
import sys

# A 32-bit image can run on a 64-bit kernel, as Raspberry Pi OS does, and is then what counts.
MACHINE = "armv7l" if platform.machine() in ("aarch64", "armv8l") and sys.maxsize < 2**32 else platform.machine()
