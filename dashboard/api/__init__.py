"""Google Dataform's REST API, v1 and v1beta1. docs/api.md describes it."""
