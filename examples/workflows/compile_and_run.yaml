# A Google Cloud Workflows definition: compile a branch with a schema suffix, then run some tags and
# all that they depend on. docs/outside-schedulers.md shows how Cloud Scheduler starts it.
#
# Arguments: url, repository (its full name), commitish, schemaSuffix, tags.
# The API token is in Secret Manager, as formbeat-token.
main:
  params: [args]
  steps:
    - read_token:
        call: googleapis.secretmanager.v1.projects.secrets.versions.accessString
        args:
          secret_id: formbeat-token
        result: token
    - compile:
        try:
          call: http.post
          args:
            url: ${args.url + "/v1/" + args.repository + "/compilationResults"}
            headers:
              Authorization: ${"Bearer " + token}
            body:
              gitCommitish: ${args.commitish}
              codeCompilationConfig:
                schemaSuffix: ${args.schemaSuffix}
          result: compilation
        retry: ${http.default_retry}
    - invoke:
        try:
          call: http.post
          args:
            url: ${args.url + "/v1/" + args.repository + "/workflowInvocations"}
            headers:
              Authorization: ${"Bearer " + token}
              # With this, a retry after a lost reply finds the first run instead of starting a second.
              Idempotency-Key: ${sys.get_env("GOOGLE_CLOUD_WORKFLOW_EXECUTION_ID")}
            body:
              compilationResult: ${compilation.body.name}
              invocationConfig:
                includedTags: ${args.tags}
                transitiveDependenciesIncluded: true
          result: invocation
        retry: ${http.default_retry}
    - finish:
        return: ${invocation.body.name}
