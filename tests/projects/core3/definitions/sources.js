for (const name of ["books", "loan_events"]) {
  declare({ schema: "raw", name });
}
