"""All Redis access, with one package for each subject.

In each package:

- A `.lua` file beside the Python modules is a script, named for its operation.
- `scripts.py` has one function of the same name for each script. Only that function runs the
  script, encodes its arguments and decodes its reply.
- `lib/` contains Lua modules, which scripts load with `require`. See server/script_loader.py.

Terms:

- An *envelope* is a job's kind and request, stored in arq's job format.
- An *external job* was submitted with plain Redis commands. *Admission* creates a job's state hash.
- A *lease* is one worker's exclusive, expiring right to run a job. Each lease is one *delivery*.
- A *hold* excludes a job from the fair queue until a condition ends. See queue/lib/holds.lua.
"""
