"""Turning a selection into the list of actions that a run will work through."""

from scheduling.models import CompilationResult, Run, RunAction
from scheduling.models.updates import save_fields


def plan(run: Run, result: CompilationResult) -> None:
    actions = result.select(run.selection)
    if run.action_count:
        run.actions.all().delete()
    RunAction.objects.bulk_create(
        RunAction(
            run=run,
            repository_id=run.repository_id,
            target=str(action.target),
            kind=action.kind,
            writes=action.writes,
        )
        for action in actions
    )
    run.result = result
    run.action_count = len(actions)
    save_fields(run, "result", "action_count")
