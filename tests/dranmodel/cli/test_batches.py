"""A batch continues after a failed write, and `--skip-existing` completes it."""

import pytest
from PIL import Image

from tests.support import contents, run_cli_in_process

pytestmark = pytest.mark.unit

MASKS = "--source-mask masks --reference-mask look-mask.png --labels celebamask_hq"


@pytest.mark.parametrize("command", ["makeup --model models/makeup", "translate --model models/expression"])
def test_a_failed_write_is_listed_and_skip_existing_completes_the_batch(create_inputs, monkeypatch, command):
    directory, save = create_inputs(), Image.Image.save
    arguments = f"{command} images look.png {MASKS} -o out".split()

    def fail_on_first_image(image, path, **options):
        if path.name == "a.png":
            raise OSError(28, "No space left on device")
        save(image, path, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Image.Image, "save", fail_on_first_image)
        run_cli_in_process(*arguments, cwd=directory).refused("wrote 2 of 3", "out/a.png", "No space left")
    assert sorted(path.name for path in (directory / "out").iterdir()) == ["b.png", "c.png"]

    expected = (directory / "out/b.png").read_bytes()  # All three sources are the same image.
    (directory / "out/b.png").write_text("an earlier result")
    (directory / "images/b.png").write_text("never read again")
    assert "wrote 1 of 1" in run_cli_in_process(*arguments, "--skip-existing", cwd=directory).succeeded().output
    assert Image.open(directory / "out/a.png").size == Image.open(directory / "images/a.png").size
    assert (directory / "out/c.png").read_bytes() == expected
    assert (directory / "out/b.png").read_text() == "an earlier result"
    before = contents(directory)
    assert "wrote 0 of 0" in run_cli_in_process(*arguments, "--skip-existing", cwd=directory).succeeded().output
    assert contents(directory) == before


def test_skip_existing_keeps_some_results_of_a_source_and_writes_the_others(create_inputs):
    directory = create_inputs()
    (directory / "out").mkdir()
    (directory / "out/a-look.png").write_text("an earlier result")
    command = f"makeup images look.png lips.png {MASKS} --reference-mask lips-mask.png -o out --skip-existing"
    assert "wrote 5 of 5" in run_cli_in_process(*command.split(), cwd=directory).succeeded().output
    assert (directory / "out/a-look.png").read_text() == "an earlier result"
    assert len(list((directory / "out").iterdir())) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("images look.png -o out --overwrite", "--skip-existing and --overwrite"),
        ("me.png look.png -o out.png", "--skip-existing is for"),
        ("images look.png -o images", "same file as the input"),
    ],
)
def test_skip_existing_is_rejected_where_it_cannot_apply(create_inputs, arguments, message):
    run_cli_in_process("makeup", *arguments.split(), "--skip-existing", cwd=create_inputs()).refused(message)


def test_the_mask_option_accepts_another_path_to_the_image(create_inputs):
    directory = create_inputs()
    command = "makeup me.png look.png --source-mask me-mask.png --labels celebamask_hq -o out.png --mask"
    run_cli_in_process(*command.split(), f"{directory}/look.png=look-mask.png", cwd=directory).succeeded()
    assert (directory / "out.png").exists()
