import shutil

import pytest
from support import standin

from ascendrt import host


def test_with_no_cann_the_host_device_is_taken(info, tmp_path):
    report = info({"ASCEND_HOME_PATH": tmp_path / "removed"})
    assert (report["backend"], report["library"]) == ("host", str(host.library_path()))
    assert report["tried"][str(tmp_path / "removed")] == "no such folder"
    assert report["tried"][str(tmp_path / "Ascend/cann")] == "no such folder"
    assert [device["vector_cores"] for device in report["devices"]] == [48, 48]
    assert report["missing_symbols"] == []


def test_our_own_libraries_are_not_taken_for_cann(info):
    report = info({"ASCENDRT_BACKEND": " Cann ", "LD_LIBRARY_PATH": host.library_path().parent})
    assert report["backend"] is None
    assert "no CANN install was found" in report["error"]
    assert "set_env.sh" in report["error"]


def test_a_missing_dependency_is_an_error_that_says_how_to_go_on(info, tmp_path):
    cann = standin.install(tmp_path, missing_dependency=True)
    standin.cann_shaped_folder(tmp_path / "Ascend/cann")  # must not stand in for the chosen one
    report = info(cann.env)
    assert report["backend"] is None
    assert "libascend_hal.so" in report["tried"][str(cann.libraries / "libacl_rt.so")]
    assert all(hint in report["error"] for hint in ("set_env.sh", "ASCENDRT_BACKEND=host"))
    assert info(cann.env | {"ASCENDRT_BACKEND": "host"})["backend"] == "host"


def test_a_failed_load_can_be_tried_again(run_python, tmp_path):
    cann = standin.install(tmp_path, missing_dependency=True)
    code = """
        import shutil, sys
        import ascendrt as art
        from ascendrt import acl
        try:
            acl.aclrtGetDeviceCount()
        except art.BackendError:
            shutil.move(*sys.argv[1:])
            print(art.backend(), acl.aclrtGetDeviceCount())
    """
    done = run_python(code, cann.root / "libascend_hal.so", cann.libraries, env=cann.env)
    assert done.stdout == "cann 2\n"


def test_a_missing_required_symbol_is_named(info, tmp_path):
    cann = standin.install(tmp_path, without=["aclrtMalloc"])
    report = info(cann.env)
    assert report["backend"] is None
    assert report["tried"][str(cann.libraries / "libascendcl.so")] == "lacks aclrtMalloc"


def test_a_missing_optional_symbol_fails_only_its_feature(info, run_python, tmp_path):
    absent = ["aclDataTypeSize", "aclrtCreateNotify", "aclrtPeekAtLastError", "rtGetSocVersion"]
    cann = standin.install(tmp_path, without=absent)
    assert sorted(info(cann.env)["missing_symbols"]) == absent
    code = """
        import ascendrt as art
        from ascendrt import acl, rt
        assert art.Device(0).full(2, 7, "int8").numpy().tolist() == [7, 7]
        assert rt.rtGetC2cCtrlAddr()[0] != 0
        calls = (acl.aclDataTypeSize, acl.aclrtCreateNotify, acl.aclrtPeekAtLastError)
        for call in (*calls, rt.rtGetSocVersion):
            try:
                call(0)
            except art.NotSupportedError as error:
                print(error.call)
    """
    assert run_python(code, env=cann.env).stdout.split() == absent


@pytest.mark.parametrize("variable", ["ASCEND_HOME_PATH", "LD_LIBRARY_PATH"])
def test_devlib_is_never_loaded(info, tmp_path, variable):
    cann = standin.install(tmp_path, devlib=True)
    report = info({variable: cann.root if variable == "ASCEND_HOME_PATH" else cann.libraries})
    assert report["backend"] is None
    assert "link-time stubs" in report["error"]


def test_the_search_path_leads_past_devlib_to_the_older_name(info, tmp_path):
    stubs, cann = standin.install(tmp_path / "a", devlib=True), standin.install(tmp_path / "b")
    (cann.libraries / "libacl_rt.so").unlink()
    (cann.libraries / "libruntime.so").write_text("damaged")
    report = info({"LD_LIBRARY_PATH": f"{stubs.libraries}::{cann.libraries}"})
    assert report["library"] == str(cann.libraries / "libascendcl.so")
    assert report["tried"][str(cann.libraries / "libruntime.so")] is not None
    assert {name[:2] for name in report["missing_symbols"]} == {"rt"}


def test_a_library_that_the_process_already_uses_comes_first(run_python, tmp_path):
    cann, other = standin.install(tmp_path), standin.cann_shaped_folder(tmp_path / "other")
    code = """
        import ctypes, sys
        ctypes.CDLL(sys.argv[1]).aclrtSetDevice(1)
        from ascendrt import acl
        print(acl.aclrtGetDevice())
    """
    env = cann.env | {"ASCEND_HOME_PATH": other}
    assert run_python(code, cann.libraries / "libacl_rt.so", env=env).stdout == "1\n"


def test_copies_of_the_host_library_have_one_state(run_python, bare_machine, tmp_path):
    root = standin.cann_shaped_folder(tmp_path / "Ascend/ascend-toolkit/latest")
    shutil.copy(host.library_path(), root / "lib64/libacl_rt_impl.so")
    code = """
        import ascendrt as art
        from ascendrt import acl, rt
        from ascendrt._runtime import driver as _driver
        acl.aclrtSetDevice(0)
        assert rt.rtGetC2cCtrlAddr()[0] == acl.aclrtGetHardwareSyncAddr()
        print(art.backend(), _driver.has_symbol("ascendrtCheckEnable"))
    """
    assert run_python(code, env=bare_machine).stdout == "cann False\n"


def test_cann_with_no_devices_is_still_cann(run_python, tmp_path):
    code = """
        from support.standin import Control
        Control().fail(["aclrtGetDeviceCount", "aclInit", "aclrtSetDevice"], 207004)
        import ascendrt as art
        from ascendrt._cli import main
        print(art.backend(), main(["info"]))
        art.Device(0)
    """
    done = run_python(code, env=standin.install(tmp_path).env, status=1)
    assert "ACL_ERROR_RT_NO_DEVICE" in done.stdout
    assert done.stdout.endswith("cann 1\n")
    assert "device" in done.stderr.splitlines()[-1]


def test_the_first_error_of_opening_a_device_is_the_one_raised(run_python, tmp_path):
    code = """
        from support.standin import Control
        import ascendrt as art
        control = Control()
        control.fail("aclrtSetDevice", 507033, then=107002)
        try:
            art.Device(1)
        except art.AscendError as error:
            assert error.code == 507033 and "device 1" in str(error), error
        else:
            raise AssertionError("the device opened")
        control.repair()
        assert art.Device(1).full(1, 3, "int8").numpy().tolist() == [3]
        print(art.backend(), [call.arguments for call in control.calls("aclrtSetDevice")])
    """
    assert run_python(code, env=standin.install(tmp_path).env).stdout == "cann [(1,), (1,)]\n"


def test_the_stand_in_fails_the_chosen_calls(run_python, tmp_path):
    code = """
        from support.raw_cases import code_of
        from support.standin import Control
        from ascendrt import acl
        control = Control()
        def pattern(names, **rule):
            control.repair()
            control.fail(names, 1, **rule)
            return "".join(str(code_of(acl.aclrtGetDeviceCount)) for _ in range(8))
        assert pattern("aclrtGetDeviceCount", nth=2) == "01000000"
        assert pattern(None, every=3) == "00100100"
        assert pattern(None, nth=6, then=2) == "00000122"
        assert pattern(None, spare=["aclrtGetDeviceCount"]) == "00000000"
        assert (control.count("aclrtGetDeviceCount"), control.failures()) == (32, 6)
        seeded = [pattern(None, chance=0.5, seed=seed) for seed in (1, 1, 2)]
        assert seeded[0] == seeded[1] != seeded[2]
    """
    run_python(code, env=standin.install(tmp_path).env)
