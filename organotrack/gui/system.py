"""Whether a window can open here. Qt aborts the process if it cannot, so this is asked first, without Qt."""

import ctypes
import os
import shutil
import sys

# What Qt's wheels link against but leave to the system: library -> package for apt, package for pacman.
ALWAYS = {
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libEGL.so.1": ("libegl1", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd"),
    "libX11.so.6": ("libx11-6", "libx11"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libfreetype.so.6": ("libfreetype6", "freetype2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus"),
    "libzstd.so.1": ("libzstd1", "zstd"),
}
X11 = {
    "libxcb.so.1": ("libxcb1", "libxcb"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libx11"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-shm.so.0": ("libxcb-shm0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
}
WAYLAND = {
    "libwayland-client.so.0": ("libwayland-client0", "wayland"),
    "libwayland-cursor.so.0": ("libwayland-cursor0", "wayland"),
}


def window_problem() -> str | None:
    """A sentence on why no window can open, with the way out; None if one can."""
    if not sys.platform.startswith("linux"):
        return None
    platform = _platform()
    if platform is None:
        return "There is no display to show the window on; start from a desktop, or log in with ssh -X."
    needed = ALWAYS | {"xcb": X11, "wayland": WAYLAND}.get(platform, {})
    if missing := {name: packages for name, packages in needed.items() if not _loads(name)}:
        if command := install_command(missing):
            return f"The window needs system libraries that are missing; install them with: {command}"
        return f"The window needs these system libraries, which are missing: {', '.join(missing)}."
    if platform == "xcb" and not _display_answers():
        return (
            f"The display {os.environ.get('DISPLAY', '')!r} does not answer; "
            "start from a desktop, or log in again with ssh -X."
        )
    return None


def install_command(missing: dict[str, tuple[str, str]]) -> str | None:
    apt, pacman = (" ".join(dict.fromkeys(column)) for column in zip(*missing.values(), strict=True))
    rpm = " ".join(f"'{name}()(64bit)'" for name in missing)  # RPM finds the package by what it provides
    commands = {
        "apt-get": f"apt-get install {apt}",
        "dnf": f"dnf install {rpm}",
        "pacman": f"pacman -S --needed {pacman}",
        "zypper": f"zypper install {rpm}",
    }
    return next((f"sudo {command}" for manager, command in commands.items() if shutil.which(manager)), None)


def _platform() -> str | None:
    asked = os.environ.get("QT_QPA_PLATFORM", "").split(";")[0].split(":")[0]
    if asked and asked != "xcb" and not asked.startswith("wayland"):
        return asked
    if os.environ.get("WAYLAND_DISPLAY") and asked != "xcb":
        return "wayland"
    return "xcb" if os.environ.get("DISPLAY") else None


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _display_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed
