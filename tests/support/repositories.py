"""Real git repositories."""

import subprocess


def git(folder, *words):
    settings = ["user.name=A", "user.email=a@example.com", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    command = ["git", *options, "-C", folder, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init")
    git(folder, "config", "user.name", "A")
    git(folder, "config", "user.email", "a@example.com")
    git(folder, "commit", "--allow-empty", "-m", "First")
    return folder
