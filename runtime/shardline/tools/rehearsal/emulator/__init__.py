"""moto, with the gaps filled that would stop the real templates. Every change to moto is in this folder.

`python -m shardline.tools.rehearsal.emulator PORT CALLS` serves it on loopback. It stores jobs and never runs
one. It appends to the file CALLS each request that is not signed as ADMIN.
"""

ADMIN = "rehearsal"  # an access key. Each other key is the name of the role or person that makes the call

# What a POST of JSON to each of these paths tells the emulator.
JOBS_PATH = "/rehearsal/jobs/"  # fields of a job's description; its id follows
RESERVATIONS_PATH = "/rehearsal/reservations/"  # the fields of a capacity reservation; its id follows
SERVER_PATH = "/rehearsal/server/"  # the port of the local server

UNMODELLED_PREFIX = "unmodelled-"  # starts the physical id of a resource that moto has no model of
