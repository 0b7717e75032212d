import json
import random

SWITCHES = ("ASCENDRT_CHECK", "ASCENDRT_LAUNCH_BLOCKING", "ASCENDRT_NO_CACHE")
SWITCH_WORDS = ("1", "0", "true", "false", "on", "off", "yes", "no")
BACKEND_WORDS = ("auto", "cann", "host")
SPACES = " \t\r\n"

# A failed load can be tried again, and a broken CANN makes every load fail, so one process will do.
TRY_EACH = """
    import json, os, sys
    import ascendrt as art
    messages = []
    for name, value in json.load(open(sys.argv[1])):
        os.environ[name] = value
        try:
            messages.append(art.backend())
        except art.BackendError as error:
            messages.append(str(error))
        del os.environ[name]
    print(json.dumps(messages))
"""


def disguised(word, rng):
    letters = [rng.choice([letter, letter.upper()]) for letter in word]
    if rng.random() < 0.5:
        noise = rng.choice(["x", "0", " ", "%s", "\x7f", "昇", "\udcff", "\u212a", "y" * 5000])
        letters.insert(rng.randint(0, len(letters)), noise)
    before, after = (rng.choices(SPACES, k=rng.randrange(3)) for _ in range(2))
    return "".join([*before, *letters, *after])


def test_settings_take_any_case_and_stray_spaces_and_nothing_else(
    run_python, bare_machine, tmp_path
):
    rng = random.Random(2024)
    good = {"ASCENDRT_BACKEND": BACKEND_WORDS, **dict.fromkeys(SWITCHES, SWITCH_WORDS)}
    cases = []
    for name in rng.choices(list(good), k=2000):
        words = [word for word in good[name] if word != "host"]
        cases.append((name, disguised(rng.choice([*words, ""]), rng)))
    cases.append(("ASCENDRT_BACKEND", "\tHoSt \n"))
    (tmp_path / "cases").write_text(json.dumps(cases))
    (tmp_path / "Ascend/cann/devlib").mkdir(parents=True)
    *messages, last = json.loads(run_python(TRY_EACH, tmp_path / "cases", env=bare_machine).stdout)
    assert last == "host"
    for (name, value), message in zip(cases, messages, strict=False):
        if value.strip(SPACES).lower() in ("", *good[name]):
            assert message.startswith("CANN is installed but cannot be used"), (name, value)
        else:
            assert message.startswith(f"{name} is '"), (name, value)
            assert message.endswith(f"use one of: {', '.join(good[name])}")


def test_info_reports_a_bad_setting(info):
    report = info({"ASCENDRT_BACKEND": "npu"})
    assert report["error"] == "ASCENDRT_BACKEND is 'npu'; use one of: auto, cann, host"
    assert report["settings"]["ASCENDRT_BACKEND"] == "npu"
