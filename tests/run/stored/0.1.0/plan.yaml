plan_name: Left unfinished
access_tier: black_box
systems: {}
packs:
  - {id: qa, path: pack, replicates: 2}
