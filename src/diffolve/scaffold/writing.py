"""Fills in the templates and writes them."""

import json
import shutil
from importlib import resources
from pathlib import Path
from string import Template

import diffolve
from diffolve import defaults
from diffolve.errors import ConfigError
from diffolve.scaffold.naming import Plugin, checked_plugin


def write_plugin(name: str, slot: str, parent: Path) -> Plugin:
    """Write the distribution `name` into a new folder of that name, whole or not at all."""
    plugin = checked_plugin(name, slot)
    files, folder = _files(plugin), parent / name
    try:
        folder.mkdir()
        try:
            for path, text in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text, encoding="utf-8")
        except BaseException:
            shutil.rmtree(folder)
            raise
    except FileExistsError:
        raise ConfigError(f"{folder} already exists, and was left as it is") from None
    except OSError as error:
        raise ConfigError(f"cannot write {folder}: {error.strerror}") from None
    return plugin


def _files(plugin: Plugin) -> dict[str, str]:
    default = defaults.ALGORITHM[plugin.slot]
    own = [*default, plugin.entry] if isinstance(default, list) else plugin.entry
    values = {
        "distribution": plugin.distribution,
        "slot": plugin.slot,
        "entry": plugin.entry,
        "module": plugin.module,
        "class_name": plugin.class_name,
        "version": diffolve.__version__,
        # Names and lists of names are written alike in JSON, TOML and Python.
        "default": json.dumps(default),
        "own": json.dumps(own),
    }

    def filled(template: str) -> str:
        return Template(_read(f"templates/{template}.tmpl")).substitute(values)

    starter = _read(f"starters/{plugin.slot}.py")
    return {
        "pyproject.toml": filled("pyproject.toml"),
        "README.md": filled("README.md"),
        "study.toml": filled("study.toml"),
        ".gitignore": filled("gitignore"),
        f"src/{plugin.module}/__init__.py": starter.replace("Starter", plugin.class_name),
        f"src/{plugin.module}/py.typed": "",
        f"tests/test_{plugin.module}.py": filled("test.py"),
    }


def _read(path: str) -> str:
    return resources.files("diffolve.scaffold").joinpath(path).read_text(encoding="utf-8")
