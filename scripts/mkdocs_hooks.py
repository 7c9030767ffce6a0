"""Build the site from the repository's own layout, so that the same links work on GitHub and on the site."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_PUBLISHED = ("*.md", "LICENSE", "docs/**/*.*", "example_dags/*.md", "example_dags/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keep the theme's files, and address ours from the root, which makes the README the home page."""
    root = Path(config.config_file_path).parent
    paths = sorted(path.relative_to(root).as_posix() for pattern in _PUBLISHED for path in root.glob(pattern))
    ours = [File(path, str(root), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*(file for file in files if file.src_dir != config.docs_dir), *ours])
