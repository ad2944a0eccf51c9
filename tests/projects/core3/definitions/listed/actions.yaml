actions:
  - view:
      filename: opening_hours.sql
      dependencyTargets:
        - name: loans
