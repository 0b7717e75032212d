"""Settings, signals, fork and exit, each in a process of its own."""

import signal

import pytest

UNSET = dict.fromkeys(["ASCENDRT_HOST_DEVICES", "ASCENDRT_HOST_MEMORY", "ASCENDRT_HOST_SOC"])
SANITIZER_LEAVES_SIGNALS = "detect_leaks=0:verify_asan_link_order=0:handle_segv=0"


def test_a_bad_setting_names_its_variable_and_the_good_values(run_host):
    code = """
        for name, bad, good in [
            ("ASCENDRT_HOST_DEVICES", "two", "1 to 64"),
            ("ASCENDRT_HOST_DEVICES", "65", "1 to 64"),
            ("ASCENDRT_HOST_MEMORY", "-1G", "16G, 64MiB"),
            ("ASCENDRT_HOST_MEMORY", "16 bananas", "16G, 64MiB"),
            ("ASCENDRT_HOST_SOC", "Ascend910B", "Ascend910B1, Ascend910B2"),
            ("ASCENDRT_CHECK", "of", "1, 0, true, false"),
        ]:
            os.environ[name] = bad
            for call, value in [
                (host.aclInit, 0), (host.aclrtGetDeviceCount, words(0)), (host.aclrtSetDevice, 0)
            ]:
                assert call(value) == INVALID
                text = host.text()
                assert name in text and bad in text and good in text, text
            del os.environ[name]
        host.ok("aclrtSetDevice", 0)
    """
    run_host(code, env=UNSET)


def test_settings_take_any_case_and_stray_spaces(run_host):
    code = """
        for text, size in [("64mib", 64 * MIB), (" 1.5 G ", 1536 * MIB), ("4096", 4096)]:
            os.environ["ASCENDRT_HOST_MEMORY"] = text
            assert host.make("aclrtGetDeviceInfo", 0, 301, ...) == size
        assert host.aclrtGetSocName() == b"Ascend310P3"
        assert host.make("aclrtGetDeviceCount", ...) == 4
        for text, count in [("1,3", 2), ("2,9,3", 1), ("1,0", 0), ("-1", 0)]:
            os.environ["ASCEND_RT_VISIBLE_DEVICES"] = text
            got = words(0)
            assert (host.aclrtGetDeviceCount(got), got[0]) == (0 if count else 207004, count)
        assert (host.aclInit(0), host.aclrtGetSocName()) == (500000, None)
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "1,3"
        assert host.make("aclrtGetLogicDevIdByUserDevId", 1, ...) == 3
        host.ok("aclrtSetDevice", 1)
        assert host.aclrtGetHardwareSyncAddr(words(0)) == 207000
        assert host.make("aclrtGetDeviceSatMode", ...) == 0
    """
    run_host(code, env={"ASCENDRT_HOST_SOC": " aSCEND310p3\t", "ASCENDRT_HOST_DEVICES": " 4 "})


def test_the_configuration_can_name_a_default_device(run_host, tmp_path):
    (tmp_path / "bad.json").write_text('{"defaultDevice": ')
    (tmp_path / "acl.json").write_text('{"defaultDevice": {"default_device": "1"}, "x": [1, true]}')
    code = """
        assert host.aclInit(b"bad.json") == 100006
        host.ok("aclInit", b"acl.json")
        assert host.make("aclrtGetDevice", ...) == 1
        host.ok("aclFinalize")
        assert host.aclInit(0) == 100000
    """
    run_host(code, cwd=tmp_path)


def test_a_fork_is_safe_until_a_device_is_opened(run_host):
    run_host("""
        def in_child(check):
            if (child := os.fork()) == 0:
                os._exit(0 if check() else 1)
            assert os.waitpid(child, 0)[1] == 0

        host.make("aclrtGetDeviceCount", ...)
        host.aclrtGetSocName()
        assert len(os.listdir("/proc/self/task")) == 1
        in_child(lambda: host.aclrtSetDevice(0) == host.aclrtSynchronizeDevice() == 0)
        host.ok("aclInit", 0)
        host.ok("aclrtSetDevice", 0)
        in_child(lambda: host.aclInit(0) == 100002 and host.aclrtGetDevice(words(0)) == 0)
        in_child(lambda: host.aclrtSynchronizeDevice() != 0 and "spawn" in host.text())
    """)


def test_exit_leaves_queued_and_running_work_behind(run_host):
    code = """
        host.ok("aclrtSetDevice", 0)
        binary, word = host.load(image), host.malloc(8)
        spinning, gated = host.make("aclrtCreateStream", ...), host.make("aclrtCreateStream", ...)
        host.launch(binary, "k_tout", spinning)
        host.ok("aclrtValueWait", word, 77, 1, gated)
        for _ in range(500):
            host.launch(binary, "k_fail", 0)
        sys.exit(7)
    """
    run_host(code, status=7)


def test_idle_and_gated_streams_cost_no_cpu(run_host):
    run_host("""
        host.ok("aclrtSetDevice", 0)
        word = host.malloc(8)
        for _ in range(100):
            stream = host.make("aclrtCreateStream", ...)
            host.ok("aclrtMemsetAsync", word, 8, 0, 8, stream)
            host.ok("aclrtSynchronizeStream", stream)
            host.ok("aclrtValueWait", word, 1, 1, stream)
        time.sleep(0.05)
        before = time.process_time()
        time.sleep(0.5)
        assert time.process_time() - before < 0.005
    """)


@pytest.mark.parametrize("steps", ["on", "on off", "on off on"])
def test_faulthandler_sees_real_crashes_and_no_kernel_fault(run_host, steps):
    code = f"""
        import faulthandler, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        host.ok("aclrtSetDevice", 0)
        binary = host.load(image)
        for step in {steps.split()}:
            time.sleep(0.1)  # the workers put their handlers back as they wake
            faulthandler.enable() if step == "on" else faulthandler.disable()
            host.launch(binary, "store", 0, 64, 1)
            assert host.aclrtSynchronizeStream(0) == 507015
        print("survived", flush=True)
        ctypes.c_int.from_address(64).value = 1
    """
    done = run_host(code, status=-signal.SIGSEGV, env={"ASAN_OPTIONS": SANITIZER_LEAVES_SIGNALS})
    assert done.stdout == "survived\n"
    assert ("Fatal Python error" in done.stderr) == steps.endswith("on")
