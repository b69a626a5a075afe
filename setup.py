"""Package metadata, read from nbdev's settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"],
    author=settings["author"],
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    package_dir={"": "."},  # so that an editable install also finds tools/, which nbdev imports
    packages=find_packages(include=["pcfs_nb", "pcfs_nb.*"]),
    package_data={"pcfs_nb": ["py.typed"]},
    install_requires=settings["requirements"].split(),
    extras_require={
        key.removeprefix("extra_"): value.split()
        for key, value in settings.items()
        if key.startswith("extra_")
    },
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
