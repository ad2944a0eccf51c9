"""Lets Airflow's own Dataform operators and sensors talk to Formbeat.

Put this file in Airflow's plugins folder, and import it in each DAG that uses Formbeat.
An operator goes to Formbeat if its connection has a `formbeat_url`. All others still go to Google.
"""

from airflow.providers.google.cloud.hooks.dataform import DataformHook
from google.cloud.dataform_v1beta1 import DataformClient
from google.oauth2.credentials import Credentials

google_client = DataformHook.get_dataform_client


def get_dataform_client(hook: DataformHook) -> DataformClient:
    if url := hook.extras.get("formbeat_url"):
        token = hook.get_connection(hook.gcp_conn_id).password
        return DataformClient(
            transport="rest", credentials=Credentials(token), client_options={"api_endpoint": url}
        )
    return google_client(hook)


# The operators make their own hooks, and offer no way to choose an endpoint or a subclass.
DataformHook.get_dataform_client = get_dataform_client
