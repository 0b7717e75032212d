import inspect
import subprocess
from pathlib import Path

import pytest
from api.surface import pinned, surface

import ascendrt as art


def test_nothing_public_was_dropped_or_changed():
    assert sorted(pinned() - surface()) == []


def test_everything_public_is_pinned():
    assert sorted(surface() - pinned()) == [], "run tests/api/surface.py if these are meant to stay"


@pytest.mark.parametrize(
    ("pattern", "prefixes"),
    [
        ("_*.so", ("PyInit_",)),
        ("lib/libascendrt_core.so", ("ascendrt",)),
        ("lib/libascendrt_host.so", ("acl", "rt", "ascendrt")),
        ("lib/libascendrt_preload.so", ("acl", "rt", "ascendrt")),
    ],
)
def test_libraries_export_only_their_own_symbols(pattern, prefixes):
    libraries = list(Path(art.__file__).parent.glob(pattern))
    assert libraries
    for library in libraries:
        listing = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
        names = [line.split(" ", 2)[2].split(" for ")[-1] for line in listing.splitlines()]
        assert names
        assert [name for name in names if not name.startswith(prefixes)] == []


def test_an_unbuilt_checkout_says_what_to_do(run_python, tmp_path):
    (tmp_path / "ascendrt/_runtime").mkdir(parents=True)
    (tmp_path / "ascendrt/__init__.py").write_text(Path(art.__file__).read_text())
    # Without the finders of an editable install, which would supply the built modules.
    code = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'ditable' not in repr(f)]"
    done = run_python(f"{code}\nimport ascendrt", cwd=tmp_path, status=1)
    assert "has not been built" in done.stderr
    assert "pip install ." in done.stderr


@pytest.mark.parametrize("name", [n for n in art.__all__ if inspect.isclass(getattr(art, n))])
def test_every_constructor_has_a_signature(name):
    kind = getattr(art, name)
    assert issubclass(kind, BaseException) or inspect.signature(kind) is not None
