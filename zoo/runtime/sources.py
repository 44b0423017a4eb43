"""Hashes of source code: the whole package's, and what a module's compiled code is made from."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parent.parent


def package_hash() -> str:
    """Return a hash of all the package's modules, wherever and however it was installed."""
    digest = hashlib.sha256()
    for folder, subfolders, files in PACKAGE.walk(follow_symlinks=True):
        subfolders[:] = sorted(filter(str.isidentifier, {*subfolders} - {"__pycache__"}))
        for file in sorted(files):
            if file.endswith(".py") and file[:-3].isidentifier():  # not an editor's backup
                digest.update(file.encode() + (folder / file).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


class _Module(NamedTuple):
    source: bytes
    imports: dict[str, str]
    """The full dotted name of each name that it imports."""
    definitions: dict[str, ast.stmt]
    roots: list[ast.stmt]
    """What may be compiled or be a constant: decorated functions, and top-level statements."""


def _imports(statement: ast.AST, path: Path) -> Iterator[tuple[str, str]]:
    if isinstance(statement, ast.Import):
        for alias in statement.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(statement, ast.ImportFrom):
        module = "." * statement.level + (statement.module or "")
        if statement.level and PACKAGE in path.parents:
            module = resolve_name(module, ".".join(path.parent.relative_to(PACKAGE.parent).parts))
        for alias in statement.names:
            yield alias.asname or alias.name, f"{module}.{alias.name}"


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for block in ("body", "orelse", "handlers", "finalbody"):
        for statement in getattr(node, block, ()):
            yield from _statements(statement)


@cache
def _parsed(path: Path, source: bytes) -> _Module:
    tree = ast.parse(source)
    imports = dict(pair for node in _statements(tree) for pair in _imports(node, path))
    module = _Module(source, imports, {}, [])
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            module.definitions[statement.name] = statement
        if isinstance(statement, ast.FunctionDef):
            if any(getattr(node, "decorator_list", None) for node in _statements(statement)):
                module.roots.append(statement)
        elif not isinstance(statement, ast.ClassDef | ast.TypeAlias):
            module.roots.append(statement)
    return module


@cache
def _names_in(statement: ast.stmt) -> set[str]:
    """Return the dotted names that a statement uses. Numba ignores those in annotations."""
    names = set()
    nodes: list[object] = [statement]
    while nodes:
        node = nodes.pop()
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            names.add(".".join([node.id, *attributes]))
        elif isinstance(node, list):
            nodes += node
        elif isinstance(node, ast.AST):
            fields = vars(node).items()
            nodes += [value for field, value in fields if field not in ("annotation", "returns")]
    return names


def _located(dotted: str) -> tuple[Path, str] | None:
    """Return the file of this package that a full dotted name is in, and its name there."""
    top, *parts = dotted.split(".")
    if top != PACKAGE.name:
        return None
    path = PACKAGE
    while parts:
        if (file := path / f"{parts[0]}.py").is_file():
            return file, ".".join(parts[1:])
        if not (path / parts[0] / "__init__.py").is_file():
            break
        path /= parts.pop(0)
    return path / "__init__.py", ".".join(parts)


def compiled_from(path: Path) -> dict[Path, bytes]:
    """Return the source of a module, and of each of ours that its compiled code draws on.

    An import is followed if compiled code may use the name, however indirectly: a callee, a
    constant, a named tuple, or a function that makes a constant. One that only plain Python uses
    is not.
    """
    modules: dict[Path, _Module] = {}
    seen = set()
    waiting = [(path, "")]
    while waiting:
        if (use := waiting.pop()) in seen:
            continue
        seen.add(use)
        file, dotted = use
        statements = []
        if file not in modules:
            modules[file] = _parsed(file, file.read_bytes())
            statements += modules[file].roots
        module = modules[file]
        name, dot, attributes = dotted.partition(".")
        if name in module.definitions:
            statements.append(module.definitions[name])
        if name in module.imports and (origin := _located(module.imports[name] + dot + attributes)):
            waiting.append(origin)
        waiting += [(file, used) for statement in statements for used in _names_in(statement)]
    return {file: module.source for file, module in modules.items()}


def fingerprint(path: Path) -> str:
    """Return a hash of all the source that a module's compiled code is made from."""
    return _fingerprint(path, path.stat().st_mtime_ns)


@cache
def _fingerprint(path: Path, modified: int) -> str:
    """The time is there so that a module which is edited and reloaded is read again."""
    return hashlib.sha256(b"".join(sorted(compiled_from(path).values()))).hexdigest()[:16]
