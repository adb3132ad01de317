"""Where arcli keeps the user's own files. Nothing here creates a folder."""

from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("arcli", appauthor=False)


def data_folder() -> Path:
    return platformdirs.user_data_path("arcli", appauthor=False)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("arcli", appauthor=False)
