publish("allowances", { type: "incremental" }).query(
  (ctx) => `SELECT member_id, ${rules.maxLoans} AS max_loans FROM ${ctx.ref("members")}
    ${ctx.when(ctx.incremental(), `WHERE member_id NOT IN (SELECT member_id FROM ${ctx.self()})`)}`,
);
