from arcli.scaffold.lockfile import read_lock


def test_several_names_and_a_typo_removes_none(workspace, kit):
    workspace.run("skills", "add", "acme/kit")
    assert "`tone`?" in workspace.run("skills", "remove", "report", "tnoe", code=2).stderr
    assert (workspace / "skills/report").exists()
    workspace.run("skills", "remove", "report", "tone", "report")
    assert not any((workspace / "skills").iterdir())
    assert read_lock(workspace.path) == {}


def test_each_agent_that_lists_the_skill_is_named_and_no_code_runs(workspace, kit):
    workspace.run("skills", "add", "acme/kit")
    workspace.write("agents/a.yaml", "prompt: report\nskills:\n  - tone\n  - report\n")
    workspace.write("agents/b.yaml", "prompt: p\nskills: ../skills/report/\n")
    workspace.write("agents/every.yaml", 'prompt: report\nskills: ["*"]\n')
    workspace.write("agents/broken.yaml", "skills: [report")
    workspace.write(
        "agents/c.py",
        """
        from arcli import Agent
        open("ran", "w")
        SKILLS = ["report"]
        c = Agent(name="c", prompt="report", skills=[*SKILLS, "tone"])
        """,
    )
    warnings = workspace.run("skills", "remove", "report").stderr.splitlines()
    assert [line.split()[1] for line in warnings] == [
        "agents/a.yaml:4",
        "agents/b.yaml:2",
        "agents/c.py:3",
    ]
    assert not (workspace / "ran").exists()


def test_into_removes_only_skills(workspace):
    kept = workspace.write("src/app/main.py")
    workspace.run("skills", "remove", "app", "--into", "src", "--force", code=2)
    assert kept.exists()
