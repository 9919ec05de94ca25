# One JSON file for each finished run, inside the project that it was made in:
# ~/dev/app/.trajectories/2027-01/compacted/run.json
agents:
  trajectories:
    root: ~/dev
    files: ["**/.trajectories/**/compacted/*.json"]
    written: whole
    fields:
      session: id
      title: task.title
      time: startedAt
      text:
        - task.description
        - decisions[].question
        - decisions[].chosen
        - decisions[].reasoning
        - decisions[].alternatives
        - retrospective.summary
        - retrospective.approach
        - retrospective.learnings
      untouched: [personaId, projectId]
