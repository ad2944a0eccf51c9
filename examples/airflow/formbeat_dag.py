"""Compile a branch, run one tag with its dependencies, and wait. If the wait fails, cancel the run."""

import formbeat_plugin  # noqa: F401
from airflow.providers.google.cloud.operators.dataform import (
    DataformCancelWorkflowInvocationOperator,
    DataformCreateCompilationResultOperator,
    DataformCreateWorkflowInvocationOperator,
)
from airflow.providers.google.cloud.sensors.dataform import DataformWorkflowInvocationStateSensor
from airflow.sdk import DAG
from google.cloud.dataform_v1beta1 import WorkflowInvocation

State = WorkflowInvocation.State

REPOSITORY = {"gcp_conn_id": "formbeat", "project_id": "local", "region": "local", "repository_id": "shop"}
RUN_ID = "{{ task_instance.xcom_pull('invoke')['name'].split('/')[-1] }}"

with DAG("formbeat", schedule=None, params={"branch": "main", "tag": "daily"}) as dag:
    compile_code = DataformCreateCompilationResultOperator(
        task_id="compile",
        compilation_result={
            "git_commitish": "{{ params.branch }}",
            "code_compilation_config": {"schema_suffix": "airflow", "vars": {"dag_run": "{{ run_id }}"}},
        },
        **REPOSITORY,
    )
    invoke = DataformCreateWorkflowInvocationOperator(
        task_id="invoke",
        workflow_invocation={
            "compilation_result": "{{ task_instance.xcom_pull('compile')['name'] }}",
            "invocation_config": {
                "included_tags": ["{{ params.tag }}"],
                "transitive_dependencies_included": True,
            },
        },
        asynchronous=True,
        **REPOSITORY,
    )
    wait = DataformWorkflowInvocationStateSensor(
        task_id="wait",
        workflow_invocation_id=RUN_ID,
        expected_statuses={State.SUCCEEDED},
        failure_statuses={State.FAILED, State.CANCELLED},
        poke_interval=2,
        timeout=3600,
        **REPOSITORY,
    )
    cancel = DataformCancelWorkflowInvocationOperator(
        task_id="cancel", workflow_invocation_id=RUN_ID, **REPOSITORY
    )
    # As a teardown, it follows the wait however that ends, and does not decide the DAG run's state.
    compile_code >> invoke >> wait >> cancel.as_teardown(setups=invoke)
