"""The ament_python package, for colcon. pip builds from pyproject.toml instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import Distribution, find_packages, setup

NAME = "us_dnn_node"


class WithoutPyproject(Distribution):
    """Keeps setuptools from the `[project]` table, which colcon cannot read back."""

    def parse_config_files(self, *_args: object, **_kwargs: object) -> None:
        """Read nothing."""


def files_in(folder: Path) -> list[str]:
    """List the files directly in a folder."""
    return [str(path) for path in sorted(folder.iterdir()) if path.is_file()]


shared = [Path("launch"), Path("models"), *Path("config").glob("**/")]
setup(
    distclass=WithoutPyproject,
    name=NAME,
    version=ElementTree.parse("package.xml").findtext("version"),
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "analysis/templates/*", "viewer/page/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", files_in(Path("ros_ws/libexec"))),
        *((f"share/{NAME}/{folder}", files_in(folder)) for folder in shared),
    ],
    entry_points={"console_scripts": [f"us-dnn = {NAME}.cli.app:main"]},
    extras_require={"test": ["pytest"]},
    zip_safe=False,
)
