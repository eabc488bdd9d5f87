"""Sphinx's settings for `make docs`. The site is built from the same Markdown that the repository shows."""

from visualgebra import __version__

project, release = "visualgebra", __version__
extensions = ["myst_parser"]
root_doc = "docs/site/index"
include_patterns = ["README.md", "C*.md", "docs/**", "benchmarks/RESULTS.md", "visualgebra/**/NOTICE.md"]
exclude_patterns = [".*", "build", "visualgebra-demo"]
myst_heading_anchors = 4
html_theme = "furo"
html_title = f"visualgebra {__version__}"
html_extra_path = ["index.html"]  # sends a visitor on to the README
