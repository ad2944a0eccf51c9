"""Turning a selection into the list of actions that a run will work through."""

from django.core.exceptions import ValidationError

from scheduling.errors import Failure
from scheduling.graph import Action, Selection
from scheduling.models import CompilationResult, Run, RunAction


def select_actions(result: CompilationResult, selection: Selection) -> list[Action]:
    """Raises ValidationError where there would be nothing to run."""
    if result.errors:
        raise ValidationError(f"Result {result} did not compile. {result.first_error}")
    try:
        actions = result.graph.select(selection)
    except Failure as error:
        raise ValidationError(str(error)) from error
    if not actions:
        missing = ", ".join(f"“{name}”" for name in result.graph.unmatched(selection)[:10])
        cause = f"no action or tag called {missing}" if missing else "no actions"
        raise ValidationError(f"The selection matches nothing: result {result} has {cause}.")
    return actions


def plan(run: Run, result: CompilationResult) -> None:
    actions = select_actions(result, run.selection)
    if run.action_count:
        run.actions.all().delete()
    RunAction.objects.bulk_create(
        RunAction(run=run, target=str(action.target), kind=action.kind, writes=action.writes)
        for action in actions
    )
    run.result, run.action_count = result, len(actions)
    run.save(update_fields=["result", "action_count"])
