"""Runs every doctest of the package, and checks the docstring sections of the public API."""

import ast
import doctest
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import pytest

import popcore

PACKAGE_DIRECTORY = Path(popcore.__file__).parent
PUBLIC_PACKAGES = [
    "popcore",
    "popcore.decode",
    "popcore.metrics",
    "popcore.rerank",
    "popcore.study",
]


def skip_if_extra_is_missing(error):
    is_third_party = isinstance(error, ModuleNotFoundError) and not str(error.name).startswith(
        "popcore"
    )
    if is_third_party or isinstance(error, popcore.MissingExtraError):
        pytest.skip(str(error))


def import_or_skip(module_name):
    try:
        return importlib.import_module(module_name)
    except (ImportError, popcore.MissingExtraError) as error:
        skip_if_extra_is_missing(error)
        raise


def find_modules_with_examples():
    """Search the Python and Cython sources, so that collection imports no module."""
    return [
        ".".join(
            ["popcore", *path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts]
        ).removesuffix(".__init__")
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py*"))
        if path.suffix in (".py", ".pyx") and re.search(r"^ *>>> ", path.read_text("utf-8"), re.M)
    ]


class SkippingRunner(doctest.DocTestRunner):
    """Skips the test if an example needs an extra that is not installed."""

    def report_unexpected_exception(self, out, test, example, exc_info):
        skip_if_extra_is_missing(exc_info[1])
        super().report_unexpected_exception(out, test, example, exc_info)


@pytest.mark.parametrize("module_name", find_modules_with_examples())
def test_doctests_pass(module_name, tmp_path_factory, monkeypatch):
    tests = doctest.DocTestFinder().find(import_or_skip(module_name))
    assert any(test.examples for test in tests), "doctest cannot find the examples in the source"
    runner, report = SkippingRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in tests:
        if test.examples:
            monkeypatch.chdir(tmp_path_factory.mktemp("doctest"))
            runner.run(test, out=report.append)
    assert runner.failures == 0, "".join(report)


def parse_sections(docstring):
    """Map each section title of a Google-style docstring to the section's text."""
    return dict(re.findall(r"^(\w+):\n((?:(?: +.*)?(?:\n|$))+)", docstring, re.M))


def has_raise_statement(function):
    """Check the function's own body. An abstract method's NotImplementedError does not count."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, TypeError):  # Generated and compiled functions have no Python source.
        return False
    return any(
        isinstance(node, ast.Raise) and node.exc and "NotImplemented" not in ast.unparse(node)
        for node in ast.walk(tree)
    )


def find_docstring_errors(function, docstring):
    """Yield a message for each section or parameter of `function` that `docstring` omits."""
    if not docstring:
        yield "no docstring"
        return
    try:
        signature = inspect.signature(function)
    except ValueError:  # A slot of an extension type.
        return
    sections = parse_sections(docstring)
    is_constructor = function.__name__ in ("__init__", "__new__")
    arguments = sections.get("Args", "") + (
        sections.get("Attributes", "") if is_constructor else ""
    )
    documented = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w*, ]+)[:(]", arguments, re.M)))
    for name in signature.parameters:
        if name not in ("self", "cls", *documented) and not name.startswith("_"):
            yield f"Args omits {name}"
    returns_value = not is_constructor and signature.return_annotation not in (None, "None")
    if returns_value and not sections.keys() & {"Returns", "Yields"}:
        yield "no Returns section"
    if has_raise_statement(function) and "Raises" not in sections:
        yield "no Raises section"


def is_defined_in_popcore(value):
    return (getattr(value, "__module__", None) or "").startswith("popcore")


def iter_public_functions(package):
    """Yield (name, function, docstring) for the exported functions, constructors and methods."""
    for name in package.__all__:
        value = getattr(package, name)
        if inspect.isroutine(value):
            yield name, value, inspect.getdoc(value)
        elif inspect.isclass(value):
            assert value.__doc__, f"{name} has no docstring"
            if is_defined_in_popcore(constructor := value.__init__):
                yield (
                    name,
                    constructor,
                    f"{inspect.getdoc(value)}\n{inspect.cleandoc(constructor.__doc__ or '')}",
                )
            for method_name, method in inspect.getmembers(value, inspect.isroutine):
                if (
                    not method_name.startswith("_")
                    and callable(method)
                    and is_defined_in_popcore(method)
                ):
                    yield f"{name}.{method_name}", method, inspect.getdoc(method)


@pytest.mark.parametrize("package_name", PUBLIC_PACKAGES)
def test_public_docstrings_have_required_sections(package_name):
    functions = list(iter_public_functions(import_or_skip(package_name)))
    assert functions
    errors = [
        f"{name}: {error}"
        for name, function, docstring in functions
        for error in find_docstring_errors(function, docstring)
    ]
    assert not errors, "\n".join(errors)


def test_docstring_check_reports_each_omission():
    def divide(dividend, divisor):
        if not divisor:
            raise ValueError("divisor must not be 0")
        return dividend / divisor

    docstring = "Divide.\n\nArgs:\n    dividend: A multiple of the divisor.\n"
    assert list(find_docstring_errors(divide, docstring)) == [
        "Args omits divisor",
        "no Returns section",
        "no Raises section",
    ]
    docstring += (
        "    divisor: Not 0.\n\nReturns:\n    The quotient.\n\nRaises:\n    ValueError: If 0."
    )
    assert not list(find_docstring_errors(divide, docstring))
