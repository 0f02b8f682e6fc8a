"""The page in Debian's Chromium, whose camera and microphone are fed from files."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import wave
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import drawing, refusal, succeed, tune, untrained_model, write_drawings
from sounds import ENDED

import everspike
from everspike.studio import guard
from everspike.studio.routes import create_app
from everspike.studio.serving import server_for

MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'

expect.set_options(timeout=90_000)  # Only a failure waits for this long.


@pytest.fixture(scope="module")
def feeds(tmp_path_factory):
    """Chromium reads each file afresh, and in a loop, whenever the page turns the device on."""
    folder = tmp_path_factory.mktemp("feeds")
    film(folder, 0)
    speak(folder, 0)
    return folder


@pytest.fixture(scope="module")
def browser(feeds):
    chromium = shutil.which("chromium")
    assert chromium, "these tests need: apt-get install chromium"
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={feeds / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={feeds / 'microphone.wav'}",
        "--deny-permission-prompts",
        "--disable-gpu",  # Emulating one takes most of a small machine.
        "--disable-software-rasterizer",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_context(permissions=["camera", "microphone"]) as context:
        context.set_default_timeout(90_000)
        faults = []
        context.on("weberror", lambda each: faults.append(each.error))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        yield context.new_page()
    assert not faults


@pytest.fixture
def visit(page):
    servers = []

    def visit(path):
        servers.append(server := server_for(create_app(path), 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.port}/")
        expect(page.locator("main")).to_be_visible()

    yield visit
    for server in servers:
        server.shutdown()


@pytest.fixture
def symbols(tmp_path):
    everspike.new("symbols").save(tmp_path / "symbols.espk")
    return tmp_path / "symbols.espk"


def film(folder, shape):
    frames = [b"YUV4MPEG2 W160 H120 F15:1 Ip A1:1 C420jpeg\n"]
    for take in range(31):
        sheet = Image.new("L", (160, 120), 235)
        sheet.paste(Image.fromarray(drawing(shape, take).clip(16, 235)).resize((96, 96)), (32, 12))
        frames += b"FRAME\n", sheet.tobytes(), b"\x80" * (160 * 120 // 2)
    (folder / "next").write_bytes(b"".join(frames))
    (folder / "next").replace(folder / "camera.y4m")


def speak(folder, word):
    sound = np.concatenate([tune(word, take) for take in range(6)])
    with wave.open(str(folder / "next"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((32767 * sound).astype("<i2").tobytes())
    (folder / "next").replace(folder / "microphone.wav")


@contextmanager
def command(path, port):
    arguments = ["studio", path, "--no-browser", "--port", str(port)]
    with subprocess.Popen(
        [sys.executable, "-m", "everspike", *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield next(word for word in process.stdout.readline().split() if "://" in word)
        finally:
            process.terminate()
    assert process.returncode == -signal.SIGTERM


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def card(page, name):
    return page.get_by_role("group", name=name, exact=True)


def add_class(page, name):
    page.get_by_label("Name of a new class").fill(name)
    press(page, "Add class")
    return card(page, name)


def replay(page, device):
    press(page, "Turn off")
    press(page, f"Turn on the {device}")


def test_the_camera_teaches_two_classes_that_outlast_the_server(page, feeds, symbols):
    def recognises_both():
        for shape, name in enumerate(["zig", "zag"]):
            film(feeds, shape)
            replay(page, "camera")
            expect(page.locator("#label")).to_have_text(name)

    with command(symbols, 0) as address:
        page.goto(address)
        page.get_by_label("Camera", exact=True).check()
        press(page, "Turn on the camera")
        for shape, name in enumerate(["zig", "zag"]):
            film(feeds, shape)
            replay(page, "camera")
            press(add_class(page, name), "Take 5 pictures")
            expect(card(page, name).locator("img").first).to_be_visible()
        recognises_both()
        expect(page.locator("#layers li")).to_have_count(
            len(everspike.load(symbols).state.network.layers)
        )
        before = everspike.load(symbols).info()["examples"]
        card(page, "zig").get_by_role("button", name="Remove example").first.click()
        expect(card(page, "zig").locator("img")).to_have_count(before["zig"] - 1)
    expect(page.locator("#trouble")).to_contain_text("does not answer")

    with command(symbols, address.strip("/").rpartition(":")[2]):
        expect(page.locator("#trouble")).to_be_hidden()
        page.reload()
        expect(card(page, "zig").locator(".examples li")).to_have_count(before["zig"] - 1)
        expect(card(page, "zag").locator(".examples li")).to_have_count(before["zag"])
        expect(page.locator(".examples img")).to_have_count(0)  # No sample was stored.
        page.get_by_label("Camera", exact=True).check()
        press(page, "Turn on the camera")
        recognises_both()


def test_the_microphone_teaches_two_words_and_takes_a_verdict(page, visit, feeds, tmp_path):
    untrained_model(form=ENDED).save(path := tmp_path / "words.espk")
    visit(path)
    press(page, "Turn on the microphone")
    for word, name in enumerate(["up", "down"]):
        speak(feeds, word)
        replay(page, "microphone")
        press(add_class(page, name), "Record")
        expect(card(page, name).locator(".add")).to_have_text(re.compile(r"Stop · ([3-9]|\d\d) s"))
        card(page, name).locator(".add").click()
        expect(card(page, name).locator("img").first).to_be_visible()
    expect(page.locator("#known-state")).to_contain_text("“Unknown” is off")
    for word, name in ((1, "down"), (0, "up")):
        speak(feeds, word)
        replay(page, "microphone")
        expect(page.locator("#label")).to_have_text(name)
    press(page, "Right")
    expect(page.get_by_role("button", name="Undo 1 verdict")).to_be_visible()
    assert sum(everspike.load(path).info()["feedback"].values()) == 1


def test_a_slow_server_drops_frames(page, visit, model_file):
    held = []
    page.route("**/api/predict*", lambda route: held.append(route))
    visit(model_file)
    page.get_by_label("Camera", exact=True).check()
    press(page, "Turn on the camera")
    frames_pass = """async (video) => {
        for (let n = 0; n < 8; n++) await new Promise((go) => video.requestVideoFrameCallback(go));
    }"""
    page.locator("video").evaluate(frames_pass)
    assert len(held) == 1
    page.locator("video").evaluate("(video) => video.pause()")
    for _ in range(2):  # The one that waited, and one for all the frames that came meanwhile.
        while not held:
            page.evaluate("0")
        with page.expect_request_finished(lambda request: "predict" in request.url):
            held.pop().continue_()
    page.evaluate("fetch('api/model')")
    assert not held


def test_the_keyboard_alone_teaches_at_a_phones_width(page, visit, symbols):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def draw(*arrows):
        tab_to(page.get_by_role("application"))
        for key in (" ", *(f"Arrow{way}" for way in arrows for _ in range(4))):
            page.keyboard.press(key)

    page.set_viewport_size({"width": 340, "height": 700})
    visit(symbols)
    shapes = {"box": ("Right", "Down", "Left", "Up"), "long name " * 9 + "step": ("Up", "Right")}
    for name, arrows in shapes.items():
        draw(*arrows)
        tab_to(page.get_by_label("Name of a new class"))
        page.keyboard.type(f"{name}\n")
        page.keyboard.press("Enter")
        expect(card(page, name)).to_contain_text("1 example")
    draw("Left", "Down", "Right", "Up")
    expect(page.locator("#label")).to_have_text("box")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    tab_to(card(page, "box").get_by_role("button", name="Rename"))
    page.keyboard.type("\nsquare\n")
    expect(page.locator("#label")).to_have_text("square")


def test_names_stay_text_and_bad_files_get_a_message(page, visit, model_file, tmp_path):
    def choose(where, button, files):
        with page.expect_file_chooser() as chooser:
            press(where, button)
        chooser.value.set_files(files)

    pictures = sorted(write_drawings(tmp_path / "data", [5]).rglob("*.png"))
    visit(model_file)
    page.get_by_label("Files", exact=True).check()
    page.get_by_label("Keep new samples").check()
    choose(add_class(page, MARKUP), "Add files", pictures[:4])
    expect(card(page, MARKUP).get_by_role("heading")).to_have_text(MARKUP)
    expect(card(page, MARKUP)).to_contain_text("4 examples")
    choose(page, "Try a file", pictures[4])
    expect(page.locator("#label")).to_have_text(MARKUP)

    broken = {"name": "<b>bad.png", "mimeType": "image/png", "buffer": b"no picture"}
    choose(card(page, MARKUP), "Add files", broken)
    expect(page.locator("#notices")).to_contain_text("Nothing was learned: <b>bad.png: ")
    with (huge := tmp_path / "huge.png").open("wb") as file:
        file.truncate(guard.MOST_BYTES + 1)
    choose(card(page, MARKUP), "Add files", huge)
    expect(page.locator("#notices")).to_contain_text("at most 200 MB")
    assert page.locator("b, img[src=x]").count() == 0

    page.reload()
    expect(card(page, MARKUP).locator("img").last).to_have_js_property("naturalWidth", 16)
    with page.expect_download() as download:
        press(page, "Download model")
    assert download.value.path().read_bytes() == model_file.read_bytes()


def test_dropping_calibrating_and_forgetting_beside_other_writers(
    page, visit, model_file, tmp_path
):
    def drop(target, pictures):
        files = target.page.evaluate_handle(
            """(contents) => {
                const transfer = new DataTransfer();
                for (const bytes of contents)
                    transfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
                return transfer;
            }""",
            [[*path.read_bytes()] for path in pictures],
        )
        target.dispatch_event("drop", {"dataTransfer": files})

    visit(model_file)
    (other := page.context.new_page()).goto(page.url)
    succeed("learn", model_file, write_drawings(tmp_path / "five", [5]))
    drop(add_class(other, "six"), write_drawings(tmp_path / "six", [6]).rglob("*.png"))
    for each in (other, page):
        expect(card(each, "shape 5")).to_contain_text("5 examples")
        expect(card(each, "six")).to_contain_text("5 examples")

    strangers = sorted(write_drawings(tmp_path / "others", range(10, 40), [0]).rglob("*.png"))
    drop(page.locator("#unknown"), strangers)
    expect(page.locator("#outlook")).to_contain_text("the background")
    answers = everspike.load(model_file).predict(strangers)
    drop(
        page.locator("#stage"),
        [next(p for p, a in zip(strangers, answers, strict=True) if not a.known)],
    )
    expect(page.locator("#label")).to_have_text("Unknown")

    press(card(page, "six"), "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(card(other, "six")).to_have_count(0)
    assert everspike.load(model_file).info()["new_classes"] == ["shape 5"]


def test_a_denied_camera_and_a_missing_microphone_are_explained(page, visit, model_file, tmp_path):
    page.context.clear_permissions()
    visit(model_file)
    page.get_by_label("Camera", exact=True).check()
    press(page, "Turn on the camera")
    expect(page.locator("#cover")).to_contain_text("The camera is blocked")

    # Chromium has no flag that takes its fake microphone away.
    page.add_init_script(
        "navigator.mediaDevices.getUserMedia = async () => {"
        "throw new DOMException('', 'NotFoundError'); }"
    )
    untrained_model(form=ENDED).save(tmp_path / "words.espk")
    visit(tmp_path / "words.espk")
    press(add_class(page, "up"), "Record")
    expect(page.locator("#cover")).to_contain_text("No microphone was found")


def test_it_listens_on_loopback_and_says_if_the_port_is_taken(model_file):
    with server_for(create_app(model_file), 0) as server:
        assert (server.socket.family, server.socket.getsockname()[0]) == (
            socket.AF_INET,
            "127.0.0.1",
        )
        assert "is in use" in refusal("studio", model_file, "--port", server.port)
