"""What `export --target c` writes, prints and refuses."""

import os
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from firmware import need
from samples import drawings, refusal, succeed, untrained_model
from sounds import ENDED

import everspike
from everspike import ModelError
from everspike.export import export
from everspike.export.firmware import constants
from everspike.inputs import SoundFormat


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def path(tmp_path):
    untrained_model().save(tmp_path / "model.espk")
    return tmp_path / "model.espk"


def test_the_core_is_the_package_s_own_and_the_needs_are_printed(path, tmp_path):
    printed = succeed("export", path, "-o", tmp_path / "c", "--target", "c", "--classes", 8)
    needs = export(everspike.load(path), tmp_path / "again", target="c", classes=8)
    assert f"{-(-needs.flash // 1000)} kB of flash and {-(-needs.ram // 1000)} kB of RAM" in printed
    found, package = contents(tmp_path / "c"), Path(everspike.__file__).parent
    assert found == contents(tmp_path / "again")
    assert found["src/bank.c"] == (package / "bank/c/bank.c").read_bytes()
    assert found["src/neurons.h"] == (package / "engine/c/neurons.h").read_bytes()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: untrained_model("safa"), "its method, safa"),
        (lambda: untrained_model(code="rate"), "its rate encoder"),
        (lambda: untrained_model(form=SoundFormat()), "train it again"),
        (lambda: untrained_model(form=SoundFormat(continuous=True)), "continuous sounds"),
        (lambda: everspike.new("symbols"), "redraws each symbol"),
    ],
)
def test_a_model_that_cannot_be_exported_is_refused_with_the_reason(make, reason, tmp_path):
    make().save(tmp_path / "model.espk")
    assert reason in refusal(
        "export", tmp_path / "model.espk", "-o", tmp_path / "c", "--target", "c"
    )
    assert [each.name for each in tmp_path.iterdir()] == ["model.espk"]


def test_wrong_options_are_refused(path, tmp_path):
    out = tmp_path / "c"
    assert "only target is c" in refusal("export", path, "-o", out, "--target", "rust")
    assert "--target c" in refusal("export", path, "-o", out)
    assert "--target c" in refusal("export", path, "-o", tmp_path / "a.onnx", "--classes", 3)
    assert "from 1 to" in refusal("export", path, "-o", out, "--target", "c", "--classes", 0)
    assert "is a file" in refusal("export", path, "-o", path, "--target", "c", "--force")
    assert "does not exist" in refusal("export", path, "-o", out / "c", "--target", "c")


def test_force_replaces_an_export_and_none_of_the_user_s_files(path, tmp_path):
    folder, sound = tmp_path / "c", untrained_model(form=ENDED)
    export(sound, folder, target="c")
    own = {"notes.txt": b"mine", "src/board.c": b"mine too"}
    for name, content in own.items():
        (folder / name).write_bytes(content)
    before = contents(folder)
    assert "use --force" in refusal("export", path, "-o", folder, "--target", "c")
    assert contents(folder) == before
    succeed("export", path, "-o", folder, "--target", "c", "--force")
    succeed("export", path, "-o", tmp_path / "new", "--target", "c")
    assert contents(folder) == contents(tmp_path / "new") | own

    (project := tmp_path / "project").mkdir()
    (project / "Makefile").write_text("mine")
    assert "not from an export" in refusal(
        "export", path, "-o", project, "--target", "c", "--force"
    )
    assert contents(project) == {"Makefile": b"mine"}


@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_everything_as_it_was(exists, path, tmp_path):
    if exists:
        export(untrained_model(form=ENDED), tmp_path / "c", target="c")
    before, real = contents(tmp_path), os.open

    def failing(name, *arguments, **options):
        if str(name).endswith(".model.c.partial"):
            raise OSError(28, "No space left on device")
        return real(name, *arguments, **options)

    with mock.patch("os.open", failing), pytest.raises(ModelError, match="No space left"):
        export(everspike.load(path), tmp_path / "c", force=True, target="c")
    assert contents(tmp_path) == before
    assert (tmp_path / "c").exists() == exists


def test_a_private_model_gives_private_files_and_builds(path, tmp_path):
    need("make", "cc")
    path.chmod(0o600)
    (folder := tmp_path / "c").mkdir()
    succeed("export", path, "-o", folder, "--target", "c")
    subprocess.run(["make", "-sC", folder, "build/model.o"], check=True)
    assert {each.stat().st_mode & 0o077 for each in folder.rglob("*") if each.is_file()} == {0}


def test_names_and_numbers_keep_their_bytes_in_c(tmp_path):
    need("cc")
    names = ['a */ "b" \\', "what??/", "two\nlines\r", "ü1 数 \x1b[2J", "%s\x017", "@SOURCES@"]
    numbers = np.array([0, -0.0, 1, 0.1, -1e-42, 3e38], np.float32)
    model = untrained_model()
    model.learn_classes({name: drawings(n, [0]) for n, name in enumerate(names)})
    export(model, tmp_path / "c", target="c")
    (tmp_path / "c" / "print.c").write_text(
        '#include <stdio.h>\n#include <string.h>\n#include "model.c"\n'
        f"static const float numbers[] = {{{', '.join(map(constants.real, numbers))}}};\n"
        "int main(void) { fwrite(numbers, 1, sizeof numbers, stdout);\n"
        "for (int n = 0; names[n]; n++) fwrite(names[n], 1, strlen(names[n]) + 1, stdout); }\n"
    )
    build = "cc -std=c11 -trigraphs -Wall -Werror -I. -Isrc print.c -o print"
    subprocess.run(build.split(), cwd=tmp_path / "c", check=True)
    expected = numbers.tobytes() + "".join(f"{name}\0" for name in model.classes).encode()
    assert subprocess.check_output(tmp_path / "c" / "print") == expected
