"""The settings that a score depends on, as one value."""

from types import MappingProxyType
from typing import Any, Self

from popcore.version import __version__


class Signature(str):
    """Named settings that print as `popcore:VERSION|name:value|...`.

    A signature is a `str`, so it can be printed, compared and written to JSON. Code that needs one
    setting reads `settings` and never parses the text.

    Attributes:
        settings: The value of each setting, in order, without popcore's version.

    >>> signature = Signature(metric="bleu", case="mixed")
    >>> signature.settings["case"], signature.without_version
    ('mixed', 'metric:bleu|case:mixed')
    """

    settings: MappingProxyType[str, Any]

    def __new__(cls, /, **settings: Any) -> Self:
        self = super().__new__(cls, _format_settings({"popcore": __version__, **settings}))
        self.settings = MappingProxyType(settings)
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), dict(self.settings)

    def __getstate__(self) -> None:
        """`__new__` restores `settings`, so a pickle needs no further state."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Invert `without_version`, for a stored file. Every value becomes a `str`."""
        return cls(**dict(item.partition(":")[::2] for item in text.split("|")))

    @property
    def without_version(self) -> str:
        """The text that stored files record, which stays equal across releases."""
        return _format_settings(dict(self.settings))

    def extend(self, **settings: Any) -> "Signature":
        """Return a signature with `settings` added or replaced."""
        return Signature(**(self.settings | settings))


def _format_settings(settings: dict[str, Any]) -> str:
    return "|".join(f"{name}:{value}" for name, value in settings.items())
