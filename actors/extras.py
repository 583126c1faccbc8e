"""The parts of Turnkeeper that a plain install leaves out. `pyproject.toml` has their packages."""

from dataclasses import dataclass
from importlib.util import find_spec


@dataclass(frozen=True)
class Extra:
    name: str
    purpose: str
    """Such as "reading skills"."""
    modules: tuple[str, ...]

    @property
    def is_installed(self) -> bool:
        try:
            return all(map(find_spec, self.modules))
        except ModuleNotFoundError:  # The package above one of them.
            return False

    @property
    def how_to_install(self) -> str:
        return (
            f"{self.purpose} needs the extra {self.name!r}. Install it from a clone with"
            f" pip install '.[{self.name}]', or with pip install 'turnkeeper[{self.name}] @ git+URL'"
        )
