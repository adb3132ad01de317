"""Files that are copied into a skill's environment, and run when its Python or Node starts.

Both read the `ARCLI_SKILL_*` variables. Each holds two lines for one loaded skill: the folder of
its environment, and its own folder.
"""
