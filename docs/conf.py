"""Settings for Sphinx, which builds the manual as a site. Run `make site`."""

import re
import shutil
from pathlib import Path

project = "Sidecheck"
extensions = ["myst_parser"]
# The source folder is the repository, so that a link works the same there and on the site.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "benchmarks", "src", "tests"]  # They would only take time to search.
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # It would turn the two hyphens of an option into a dash.
suppress_warnings = ["misc.highlighting_failure"]  # The SQL lexer does not know dbt's Jinja.

html_theme = "furo"
html_title = "Sidecheck"
html_show_copyright = False
html_copy_source = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def add_navigation(app, name, source):
    """Builds the sidebar from the README's tables of pages, which keeps Sphinx's markup out of it."""
    if name != root_doc:
        return
    for section in source[0].split("\n## "):
        caption = section.partition("\n")[0]
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        if links:
            entries = "\n".join(f"{title} <{page}>" for title, page in links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index)
