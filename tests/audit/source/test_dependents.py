import pytest

from audit.source.dependents import dependents


@pytest.mark.parametrize("count", [3, 40], ids=["a few names", "many names"])
def test_users_of_a_module_a_method_or_an_operator_are_found(tmp_path, count):
    changed = {
        f"layers/part{n}.py": f"class Part{n}(Base):\n    def blend{n}(self): ...\n"
        f"@torch.library.custom_op('ours::fuse{n}', mutates_args=())\ndef fuse{n}(x): ...\n"
        for n in range(count)
    }
    users = {
        "by_attribute.py": "import pkg\npkg.layers.part1.build()\n",
        "by_method.py": "def step(part):\n    part.blend2()\n",
        "by_operator.py": "def step(x):\n    torch.ops.ours.fuse0(x)\n",
    }
    others = {f"other{n}.py": "def step(part):\n    part.shape.part1\n" for n in range(100)}
    (tmp_path / "layers").mkdir()
    for path, text in (changed | users | others).items():
        (tmp_path / path).write_text(text)
    found = dependents(tmp_path, changed, [*changed, *users, *others], lambda files: set())
    assert found - changed.keys() == users.keys()
