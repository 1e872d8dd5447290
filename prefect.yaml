# For a Prefect work pool, instead of `python -m pipelines serve`; docs/retraining.md has the commands.
name: dran

# A standing workspace on the worker's machine, so that DVC's cache and the checkpoints last between runs
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $DRAN_WORKSPACE }}"

deployments:
  - name: weekly
    entrypoint: pipelines/flows.py:retrain
    parameters: {from_production: false}
    schedules:
      - {cron: "0 3 * * 1", timezone: UTC}
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    work_pool: {name: dran}
