# This checkout is itself an arcli project: see agents/, skills/ and tests/*.arcli.yaml.
format: 1
