import ast
from pathlib import Path

import medsr

# docs/architecture.md: each part imports only from those before it.
LAYERS = [
    "errors",
    "choices",
    "files",
    "tables",
    "regions",
    "scans",
    "phantoms",
    "transforms",
    "networks",
    "upscaling",
    "evaluation",
    "study",
    "training",
    "bundle",
    "cli",
    "__main__",
]


def test_imports_point_one_way():
    package = Path(medsr.__file__).parent
    backwards = [
        f"{path.relative_to(package)} imports {node.module}"
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.module.startswith("medsr.")
        and LAYERS.index(node.module.split(".")[1])
        > LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
    ]
    assert backwards == []


def test_every_exported_name_resolves():
    assert all(callable(getattr(medsr, name)) for name in medsr.__all__)
