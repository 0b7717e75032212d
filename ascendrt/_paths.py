"""Where extension modules find our headers."""

from ascendrt import host


def get_include() -> str:
    """The folder of the headers and `.pxd` files that extension modules build with.

    Give it to the compiler as an include folder, and to Cython in `include_path`.
    """
    return str(host.include_dir())
