defaultProject: library
defaultDataset: lending
defaultAssertionDataset: checks
defaultLocation: EU
vars:
  loan_days: "21"
  branch: Zürich
